//! TEMPORARY: stands in for methods of the graph until they land.
#![allow(dead_code)]
use gradlift_trace::graph::{Graph, Op, Site};

pub struct Canonical {
    pub bytes: Vec<u8>,
    pub graph: Graph,
    pub sites: Vec<Site>,
}

pub trait Pending {
    fn bodies(&self) -> Vec<&Graph> {
        unimplemented!()
    }
    fn graphviz(&self) -> String {
        unimplemented!()
    }
    fn verify(&self) -> Result<(), String> {
        unimplemented!()
    }
    fn canonical(&self) -> Canonical {
        unimplemented!()
    }
}
impl Pending for Graph {}
impl Pending for Op {}
