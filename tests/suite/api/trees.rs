//! A user's own structs go in and come out.

use gradlift::prelude::*;
use gradlift::{ErrorKind, View};

use crate::backends::{both, error_of};

#[derive(Tree, Clone, Debug, PartialEq)]
struct Layer<T> {
    weight: T,
    bias: Option<T>,
}

#[derive(Tree, Clone, Debug, PartialEq)]
struct Network<T> {
    layers: Vec<Layer<T>>,
    scale: T,
}

#[derive(Tree)]
struct Point<const N: usize, T>([T; N], (T, T));

fn output(net: Network<Tensor>, x: Tensor) -> Tensor {
    let apply = |x, layer: &Layer<Tensor>| layer.bias.into_iter().fold(layer.weight * x, |x, bias| x + bias);
    (net.layers.iter().fold(x, apply) * net.scale).sum()
}

fn network(layers: &[(f64, Option<f64>)], scale: f64) -> Network<Array> {
    let layer =
        |&(weight, bias): &(f64, Option<f64>)| Layer { weight: weight.into(), bias: bias.map(Array::from) };
    Network { layers: layers.iter().map(layer).collect(), scale: scale.into() }
}

#[test]
fn a_gradient_has_the_structure_of_its_argument() {
    both(|options| {
        let (f, net) = (jit(grad(output)).with(options), network(&[(2.0, Some(1.0)), (3.0, None)], 5.0));
        let want = network(&[(60.0, Some(15.0)), (45.0, None)], 27.0);
        assert_eq!(f.call((&net, 4.0))?, want);

        let (kernel, mut gradient) = (f.compile((&net, 4.0))?, net.map_leaves(|leaf| leaf.zeros_like()));
        kernel.run((&net, 4.0), &mut gradient, &mut Scratch::new())?;
        assert_eq!(gradient, want);

        // The same leaves in another structure are another signature.
        let moved = network(&[(2.0, None), (1.0, Some(3.0))], 5.0);
        assert_eq!(f.call((&moved, 4.0))?, network(&[(20.0, None), (40.0, Some(5.0))], 11.0));
        Ok(())
    });
}

#[test]
fn an_optimiser_step_is_a_zip() {
    both(|options| {
        let step = |net: Network<Tensor>, x: Tensor| {
            net.zip_leaves(&grad(output)(net.clone(), x), |p, g| p - 0.5 * g)
        };
        assert_eq!(
            jit(step).with(options).call((network(&[(2.0, None)], 1.0), 3.0))?,
            network(&[(0.5, None)], -2.0)
        );
        Ok(())
    });
    assert_eq!(error_of(|| vec![ones(1)].zip_leaves(&Vec::new(), |a, b| a + b)).kind(), ErrorKind::Shape);
}

#[test]
fn the_parameter_decides_what_data_means() {
    both(|options| {
        let data = vec![1.0, 2.0, 3.0, 4.0];
        let shape = jit(|x: Tensor| x).with(options);
        assert_eq!(shape.call(&data)?.shape(), [4]);
        assert_eq!(shape.call(&data[1..])?.shape(), [3]);
        assert_eq!(shape.call((&data, [2, 2]))?.shape(), [2, 2]);
        assert_eq!(shape.call(View::new(&data, &[1, 4]))?.shape(), [1, 4]);
        assert_eq!(jit(|xs: Vec<Tensor>| xs[3]).with(options).call(&data)?, Array::from(4.0));
        assert_eq!(jit(|| ones(())).with(options).call(())?, Array::from(1.0));

        let turn = jit(|p: Point<2, Tensor>| Point([p.1.0], (p.0[1], p.0[0]))).with(options);
        let Point([first], (second, _)) = turn.call(Point([1.0, 2.0], (3.0, 4.0)))?;
        assert_eq!((first.item()?, second.item()?), (3.0, 2.0));
        Ok(())
    });
}
