//! [`jit`]: a function that traces and compiles itself for each signature that it is called with.

mod signatures;

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::Arc;

use gradlift_runtime::{Array, Result};
use gradlift_trace::transform::{Function, Parameters};
use gradlift_trace::tree::Tree;

use crate::argument::type_of;
use crate::cache::GLOBAL;
use crate::kernel::{Addresses, Program, located};
use crate::{Argument, Kernel, Options};
use signatures::{Ready, Room, Signature, Signatures, Traced};

/// Makes a function of tensors callable on data.
///
/// `f` runs once for each combination of argument types and shapes, to be traced. So it should be pure: what it
/// captures is fixed in the compiled code.
pub fn jit<'f, A: Parameters, F: Function<A> + 'f>(f: F) -> Jit<'f, A, F::Output> {
    let function = A::boxed(move |args| f.invoke(args));
    Jit { function, options: Options::new(), signatures: Signatures::new() }
}

/// A function from [`jit`], whose parameters are the tuple `A` and whose result is `R`. Threads can share it.
///
/// On data, use [`call`](Jit::call). Inside another trace, call it on tensors as `f(x)` or pass it to a transform,
/// and it becomes part of that program.
pub struct Jit<'f, A: Parameters, R> {
    function: A::Boxed<'f, R>,
    options: Options,
    signatures: Signatures<R>,
}

impl<'f, A: Parameters, R: Tree> Jit<'f, A, R> {
    /// The same function with other options.
    #[must_use]
    pub fn with(self, options: impl Into<Options>) -> Jit<'f, A, R> {
        Jit { function: self.function, options: options.into(), signatures: Signatures::new() }
    }

    /// The function's result on `args`, with an [`Array`] for each tensor. Several arguments go in a tuple.
    ///
    /// The first call with some types and shapes traces and compiles. An error changes nothing, and the next call
    /// works.
    #[inline]
    #[track_caller]
    pub fn call(&self, args: impl Argument<A::Packed>) -> Result<R::With<Array>> {
        let mut addresses: Room = [MaybeUninit::uninit(); _];
        let Some((traced, code)) = self.signatures.pinned(&args, &mut addresses) else {
            return self.call_unpinned(&args);
        };
        let (Traced { program, pattern }, addresses) = (&**traced, addresses.as_mut_ptr().cast());
        // SAFETY: the program was traced for this signature, its buffers fit in the room, and the arguments are
        // still borrowed.
        unsafe {
            if program.is_light {
                program.produce_light(code, addresses, pattern)
            } else {
                program.produce(code, std::slice::from_raw_parts(addresses, program.inputs.len()), pattern)
            }
        }
    }

    #[inline(never)]
    #[track_caller]
    fn call_unpinned(&self, args: &impl Argument<A::Packed>) -> Result<R::With<Array>> {
        let mut addresses = Addresses::new();
        let signature = &Signature::of(args, |buffer| addresses.push(buffer.address));
        if let Some((traced, code)) = self.signatures.find(signature) {
            // SAFETY: the program was traced for this signature, and the arguments are still borrowed.
            return unsafe { traced.program.produce(&code, &addresses, &traced.pattern) };
        }
        let ready = self.trace(args, signature)?;
        // SAFETY: as above.
        let result = unsafe { ready.0.program.produce(&ready.1, &addresses, &ready.0.pattern) };
        if result.is_ok() {
            self.signatures.insert(signature, &ready);
        } else {
            ready.0.program.held.uncache();
            if !ready.0.program.was_cached {
                GLOBAL.remove(&ready.1);
            }
        }
        result
    }

    /// The [`Kernel`] for arguments with the types and shapes of `args`, whose values do not matter.
    #[track_caller]
    pub fn compile(&self, args: impl Argument<A::Packed>) -> Result<Kernel> {
        let (traced, code) = self.ready(&args)?;
        Ok(Kernel::new(traced.program.clone(), code))
    }

    /// The result for such arguments with the shape of each tensor in its place. It compiles, but runs nothing.
    ///
    /// That is how to get the [`Pattern`](crate::Pattern) of a sparse derivative before the first run.
    ///
    /// ```
    /// use gradlift::prelude::*;
    ///
    /// let jacobian = jit(sparse_jacobian(|x: Tensor| x.at(1..) * x.at(..-1)));
    /// let pattern = jacobian.outline([0.0; 3])?.pattern;
    /// assert_eq!((pattern.rows(), pattern.columns()), (&[0, 0, 1, 1][..], &[0, 1, 1, 2][..]));
    /// # Ok::<(), gradlift::Error>(())
    /// ```
    #[track_caller]
    pub fn outline(&self, args: impl Argument<A::Packed>) -> Result<R::With<Vec<usize>>> {
        let (traced, _) = self.ready(&args)?;
        let mut shapes = traced.program.outputs.iter().map(|ty| ty.shape.to_vec());
        Ok(traced.pattern.convert(&mut |_| shapes.next().expect("an output for each leaf")))
    }

    #[track_caller]
    fn ready(&self, args: &impl Argument<A::Packed>) -> Result<Ready<R>> {
        let signature = Signature::of(args, |_| {});
        match self.signatures.find(&signature) {
            Some(ready) => Ok(ready),
            None => self.trace(args, &signature).inspect(|ready| self.signatures.insert(&signature, ready)),
        }
    }

    #[track_caller]
    fn trace(&self, args: &impl Argument<A::Packed>, signature: &Signature) -> Result<Ready<R>> {
        let mut types = Vec::new();
        let again = Signature::of(args, |buffer| types.push(type_of(buffer)));
        assert!(again == *signature, "an argument changed while it was borrowed");
        let types = located(types.into_iter().collect())?;
        let f = |packed| A::unpack(packed).pass_to(&self.function);
        let (program, code, pattern) = Program::build(&self.options, types, args, f)?;
        Ok((Arc::new(Traced { program: Arc::new(program), pattern }), code))
    }
}

/// The function of tensors, so that `f(x)` works inside a trace.
impl<'f, A: Parameters, R> Deref for Jit<'f, A, R> {
    type Target = A::Boxed<'f, R>;

    fn deref(&self) -> &Self::Target {
        &self.function
    }
}

impl<A: Parameters, R: Tree> Function<A> for Jit<'_, A, R> {
    type Output = R;

    fn invoke(&self, args: A) -> R {
        args.pass_to(&self.function)
    }
}

impl<A: Parameters, R: Tree> Function<A> for &Jit<'_, A, R> {
    type Output = R;

    fn invoke(&self, args: A) -> R {
        args.pass_to(&self.function)
    }
}

impl<A: Parameters, R> fmt::Debug for Jit<'_, A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jit").field("options", &self.options).finish_non_exhaustive()
    }
}
