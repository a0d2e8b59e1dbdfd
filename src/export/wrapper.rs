//! The Rust module through which a program calls a kernel that its build script has linked.

use std::fmt::{self, Display, Formatter};

use gradlift_jit::export::ALIGNMENT;

use super::interface::{Interface, Parameter, listed};

pub(super) struct Wrapper<'a>(pub &'a Interface<'a>);

/// How one parameter appears in the module.
#[derive(Default)]
struct Parts {
    constants: String,
    /// In the signature of the safe function, and of the object's.
    safe: String,
    raw: String,
    checks: String,
    pointers: String,
}

impl Parts {
    fn add(&mut self, parameter: &Parameter<'_>) {
        let (name, upper) = (&parameter.name, parameter.name.to_uppercase());
        let (ty, len, shape) = (parameter.types().1, parameter.len(), parameter.shape);
        let (mutable, pointer) = if parameter.is_result { ("mut ", "mut") } else { ("", "const") };
        self.constants += &format!(
            "    /// The elements of `{}`\n    pub const {upper}_LEN: usize = {len};\n    \
             /// Its shape.\n    pub const {upper}_SHAPE: [usize; {}] = {shape:?};\n",
            parameter.about(),
            shape.len()
        );
        for (list, numbers) in parameter.lists() {
            self.constants += &format!(
                "    /// As in gradlift's `Pattern`.\n    pub static {upper}_{}: [usize; {}] = [\n        {}\n    ];\n",
                list.to_uppercase(),
                numbers.len(),
                listed(numbers, "        ")
            );
        }
        self.raw += &format!("_: *{pointer} {ty}, ");
        if shape.is_empty() && len == 1 {
            self.safe += &format!(", r#{name}: {}{ty}", if parameter.is_result { "&mut " } else { "" });
            self.pointers += &format!("{}r#{name}, ", if parameter.is_result { "" } else { "&" });
        } else {
            self.safe += &format!(", r#{name}: &{mutable}[{ty}]");
            self.pointers += &format!("r#{name}.as_{}ptr(), ", mutable.replace(' ', "_"));
            self.checks += &format!(
                "            if r#{name}.len() != {len} {{\n                \
                 return Err(Error {{ message: \"`{name}` must have {len} elements\" }});\n            }}\n"
            );
        }
    }
}

impl Display for Wrapper<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Interface { name, platform, object, parameters, messages } = self.0;
        let mut parts = Parts::default();
        parameters.iter().for_each(|parameter| parts.add(parameter));
        let Parts { constants, safe, raw, checks, pointers } = parts;
        let arm = |(code, message): &(u32, String)| format!("                {code} => {message:?},\n");
        let arms: String = messages.iter().map(arm).collect();
        let (needs, scratch_bytes) = (platform.needs(), object.scratch_bytes);
        let routines = match object.needs_routines {
            true => {
                "    // The kernel calls this crate, which must be among the dependencies.\n    use ::gradlift_routines as _;\n\n"
            }
            false => "",
        };
        write!(
            f,
            r#"/// The kernel `{name}`, which gradlift compiled for {platform}.
#[allow(dead_code, non_snake_case, unsafe_code, clippy::all, clippy::pedantic)]
pub mod r#{name} {{
{routines}{constants}
    unsafe extern "C" {{
        #[link_name = "{name}"]
        fn __call({raw}_: *mut __Scratch) -> ::core::ffi::c_int;
        #[link_name = "{name}_supported"]
        safe fn __supported() -> ::core::ffi::c_int;
    }}

    #[repr(C, align({ALIGNMENT}))]
    struct __Scratch([u8; {scratch_bytes}]);

    /// Why the kernel did not run to its end.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Error {{
        message: &'static str,
    }}

    impl Error {{
        /// What happened, and where in the function's source.
        pub fn message(&self) -> &'static str {{
            self.message
        }}

        #[cold]
        fn of(code: i32) -> Error {{
            let message = match code {{
{arms}                _ => "not a code of this kernel",
            }};
            Error {{ message }}
        }}
    }}

    impl ::core::fmt::Display for Error {{
        fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {{
            f.write_str(self.message)
        }}
    }}

    impl ::core::error::Error for Error {{}}

    /// The kernel, with the scratch memory for one thread.
    pub struct Kernel {{
        scratch: Box<::core::mem::MaybeUninit<__Scratch>>,
    }}

    impl Kernel {{
        /// Fails if this CPU cannot run it.
        pub fn new() -> Result<Kernel, Error> {{
            if __supported() == 0 {{
                return Err(Error {{ message: "the kernel `{name}` needs {needs}" }});
            }}
            Ok(Kernel {{ scratch: Box::new_uninit() }})
        }}

        /// Reads the arguments and writes the results, which are unspecified after an error.
        #[inline]
        pub fn run(&mut self{safe}) -> Result<(), Error> {{
{checks}            // SAFETY: the CPU has the instructions, and each buffer has the length that the code was compiled for.
            match unsafe {{ __call({pointers}self.scratch.as_mut_ptr()) }} {{
                0 => Ok(()),
                code => Err(Error::of(code)),
            }}
        }}
    }}
}}
"#
        )
    }
}
