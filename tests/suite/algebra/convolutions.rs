//! Convolutions store no patches.

use gradlift::Result;
use gradlift::prelude::*;

use super::{checked, steps, wavy};

/// A loss whose filter, of `side` by `side` cells, is cut from the image, so that both have derivatives.
fn loss(side: usize, stride: usize) -> impl Fn(Tensor) -> Tensor + Copy {
    move |x| {
        let filter = x.at((0, ..side, ..side)).unsqueeze(-1) / side as f64;
        x.conv2d(filter, stride, Padding::Same).sin().sum()
    }
}

#[test]
fn memory_does_not_grow_with_the_filter() -> Result<()> {
    let (image, images) = (wavy(&[1, 256, 256, 1])?, wavy(&[2, 1, 256, 256, 1])?);
    let second = |x: Tensor| grad(|x| grad(loss(31, 1))(x).square().sum())(x);
    for (kernel, x) in
        [(jit(second).compile(&image)?, &image), (jit(vmap(second)).compile(&images)?, &images)]
    {
        // The patches would be 961 images.
        assert!(kernel.scratch_bytes() < 20 * 8 * x.to_vec().len(), "{}", kernel.scratch_bytes());
    }
    Ok(())
}

#[test]
fn a_gradient_is_three_calls_whatever_the_batch() -> Result<()> {
    for stride in [1, 2] {
        let kernel = checked(vmap(value_and_grad(loss(5, stride))), &wavy(&[3, 2, 9, 11, 3])?)?;
        for routine in ["conv2d", "conv2d_image_cotangent", "conv2d_filter_cotangent"] {
            assert_eq!(steps(&kernel, routine)?, 1, "{}", kernel.loops()?);
        }
    }
    Ok(())
}

#[test]
fn images_that_share_a_filter_are_one_problem() -> Result<()> {
    let f = |xs: Tensor| {
        let filter = xs.at((0, 0, ..4, ..4)).unsqueeze(-1);
        vmap(|x: Tensor| x.conv2d(filter, 1, Padding::Valid))(xs)
    };
    let loops = checked(f, &wavy(&[5, 2, 9, 11, 3])?)?.loops()?;
    assert!(loops.contains("conv2d 1 of [[10, 9, 11, 3]"), "{loops}");
    Ok(())
}
