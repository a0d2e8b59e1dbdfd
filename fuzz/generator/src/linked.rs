//! Exported objects, linked by the system's C compiler and loaded into this process. It works only on Linux.

use std::error::Error;
use std::process::Command;

use gradlift_runtime::math::symbol;
use libloading::Library;

type Call = unsafe extern "C" fn(*const *mut u8, *mut u8, usize) -> u32;

/// An exported kernel that can be called.
pub struct Linked {
    call: Call,
    _library: Library,
}

/// The command that compiles C for this CPU: `TEST_CC`, or else `cc`.
pub fn c_compiler() -> Command {
    Command::new(std::env::var_os("TEST_CC").unwrap_or("cc".into()))
}

impl Linked {
    /// Links the object of a kernel with this name and so many arguments and results. Its routines are this process's.
    ///
    /// # Safety
    /// gradlift wrote the object, for this CPU.
    pub unsafe fn new(object: &[u8], name: &str, buffers: usize) -> Result<Linked, Box<dyn Error>> {
        let folder = tempfile::tempdir()?;
        let list = |text: fn(usize) -> String| (0..buffers).map(text).collect::<String>();
        let (types, values) = (list(|_| "void *, ".into()), list(|k| format!("p{k}, ")));
        let pointers = list(|k| format!("void *p{k} = p[{k}]; "));
        let caller = format!(
            "int {name}({types}void *);\n\
             int call_with_list(void **p, void *scratch, long times) {{\n\
             {pointers}int code = 0; while (times-- && !code) code = {name}({values}scratch); return code; }}\n"
        );
        std::fs::write(folder.path().join("kernel.o"), object)?;
        let routines = [
            (symbol!("product"), gradlift_routines::product as *const ()),
            (symbol!("routine"), gradlift_routines::routine as *const ()),
            (symbol!("polygamma"), gradlift_routines::polygamma as *const ()),
            (symbol!("lend"), gradlift_routines::lend as *const ()),
        ];
        let forwarded = routines.map(|(symbol, address)| {
            let stem = symbol.replace('.', "_");
            let (result, parameters, values) = match symbol == symbol!("polygamma") {
                true => ("double", "double a, double b", "a, b"),
                false => ("long", "long a, long b, long c", "a, b, c"),
            };
            format!(
                "{result} {stem}({parameters}) __asm__(\"{symbol}\");\n\
                 {result} {stem}({parameters}) {{ return (({result} (*)({parameters})){address:p})({values}); }}\n"
            )
        });
        std::fs::write(folder.path().join("caller.c"), caller + &forwarded.concat())?;
        let flags = ["-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic,--no-undefined", "-o", "kernel.so"];
        let mut compiler = c_compiler();
        let output =
            compiler.args(flags).args(["caller.c", "kernel.o", "-lm"]).current_dir(&folder).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        // SAFETY: the library runs nothing as it loads, and the function has this type.
        unsafe {
            let library = Library::new(folder.path().join("kernel.so"))?;
            Ok(Linked { call: *library.get(b"call_with_list")?, _library: library })
        }
    }

    /// Runs it, and gives its code.
    ///
    /// # Safety
    /// The buffers and the scratch memory are as its header asks.
    pub unsafe fn call(&self, buffers: &[*mut u8], scratch: *mut u8) -> u32 {
        // SAFETY: the caller's promises.
        unsafe { self.repeat(buffers, scratch, 1) }
    }

    /// Runs it so many times from a loop in C, or until its code is not 0.
    ///
    /// # Safety
    /// As for [`call`](Linked::call).
    pub unsafe fn repeat(&self, buffers: &[*mut u8], scratch: *mut u8, times: usize) -> u32 {
        // SAFETY: the caller's promises.
        unsafe { (self.call)(buffers.as_ptr(), scratch, times) }
    }
}
