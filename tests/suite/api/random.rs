//! Keys and draws against JAX 0.10.

use gradlift::prelude::*;
use gradlift::random::{fold_in, key, normal, normal_f32, split, uniform, uniform_f32};

use crate::backends::{assert_close, assert_gives, both, eval};

#[test]
fn keys() {
    let seeded = || key(parameter(42i64));
    assert_gives(|| key(-5), &[4294967295.0, 4294967291.0]);
    assert_gives(|| split(seeded(), 2), &[1832780943.0, 270669613.0, 64467757.0, 2916123636.0]);
    assert_gives(|| fold_in(seeded(), 7), &[2547012911.0, 1371500959.0]);
}

#[test]
fn draws() {
    both(|options| {
        let draws = eval(options, || {
            let k = key(parameter(42.0));
            [uniform(k, 3), uniform_f32(k, 3), uniform(key(-5), ()), normal(k, 3), normal_f32(k, 3)]
        })?;
        assert_eq!(draws[0].to_vec(), [0.4267275666499091, 0.015010069515314584, 0.5741444178995352]);
        assert_eq!(draws[1].to_vec(), [0.48870956897735596, 0.6797971725463867, 0.6162714958190918]);
        assert_eq!(draws[2].to_vec(), [0.6474308326482783]);
        assert_close(
            &draws[3].to_vec(),
            &[-0.18471174528191162, -2.169824560397754, 0.18693555179382582],
            1e-14,
        );
        assert_close(
            &draws[4].to_vec(),
            &[-0.02830461598932743, 0.4671318531036377, 0.2957029640674591],
            1e-6,
        );
        assert_eq!(draws[4].dtype(), DType::F32);
        Ok(())
    });
}
