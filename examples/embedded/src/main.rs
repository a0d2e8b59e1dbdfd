//! Calls kernels that the build script has compiled, and checks what they give.

include!(concat!(env!("OUT_DIR"), "/arm.rs"));
include!(concat!(env!("OUT_DIR"), "/bend.rs"));
#[cfg(feature = "large")]
include!(concat!(env!("OUT_DIR"), "/square.rs"));

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut kernel = arm::Kernel::new()?;
    let (mut tip, mut jacobian) = ([0.0; arm::TIP_LEN], [0.0; arm::JACOBIAN_LEN]);
    kernel.run(&[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], &mut tip, &mut jacobian)?;
    println!("the tip is at {tip:.4?}");
    // The first joint turns the tip about the z axis.
    assert!((jacobian[0] + tip[1]).abs() < 1e-14 && (jacobian[7] - tip[0]).abs() < 1e-14 && tip[0] != 0.0);
    let error = kernel.run(&[0.0; 6], &mut tip, &mut jacobian).unwrap_err();
    assert_eq!(error.message(), "`angles` must have 7 elements");

    let (mut kernel, mut picked, mut hessian) = (bend::Kernel::new()?, 0.0, [0.0; bend::HESSIAN_LEN]);
    kernel.run(&[2.0, 3.0, 4.0], -1, &mut picked, &mut hessian)?;
    assert_eq!((picked, hessian, bend::HESSIAN_ROWS, bend::HESSIAN_COLUMNS), (4.0, [1.0; 2], [1, 2], [0, 0]));
    println!("{}", kernel.run(&[2.0, 3.0, 4.0], 3, &mut picked, &mut hessian).unwrap_err());

    #[cfg(feature = "large")]
    {
        let mut product = vec![0.0; square::OUT0_LEN];
        square::Kernel::new()?.run(&vec![0.5; square::IN0_LEN], &mut product)?;
        assert!(product.iter().all(|&x| x == 25.0));
    }
    Ok(())
}
