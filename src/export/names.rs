//! Which names can stand in generated C, C++ and Rust.

use std::collections::HashSet;

use gradlift_jit::export::c_functions;
use gradlift_runtime::Result;

use super::invalid;

/// The keywords of C and C++, the macros that their compilers and usual headers define, and the words that Rust cannot
/// quote.
const RESERVED: &str = "\
    alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await co_return co_yield \
    compl complex concept const const_cast consteval constexpr constinit continue contract_assert crate decltype default \
    delete do double dynamic_cast else enum errno explicit export extern false float for friend goto i386 if imaginary \
    inline int linux long mutable namespace new noexcept noreturn not not_eq nullptr offsetof operator or or_eq private \
    protected public register reinterpret_cast requires restrict return self short signed sizeof static static_assert \
    static_cast std stderr stdin stdout struct super switch template this thread_local throw true try typedef typeid typename \
    typeof typeof_unqual union unix unreachable unsigned using virtual void volatile while xor xor_eq \
    EOF I INFINITY NAN NULL Self None Some Ok Err";

/// Functions that a program has, or that compilers and the static library call unasked. A kernel would replace them.
const TAKEN: &str = "\
    abort calloc cbrt ceil close erf erfc exit exp floor free log10 log2 main malloc memcmp memcpy memmove memset open \
    read realloc sincos sqrt strlen tanh trunc write acos asin atan abs fabs";

fn is_identifier(name: &str) -> bool {
    let is_letter = |byte: u8| byte.is_ascii_alphabetic() || byte == b'_';
    name.bytes().next().is_some_and(is_letter)
        && name.bytes().all(|byte| is_letter(byte) || byte.is_ascii_digit())
}

fn check_identifier(name: &str) -> Result<()> {
    let rule = "it takes ASCII letters, digits and underscores, and starts with no digit";
    if is_identifier(name) { Ok(()) } else { Err(invalid(format!("{name:?} is not a C identifier: {rule}"))) }
}

fn is_reserved(name: &str) -> bool {
    name.ends_with("_t") || RESERVED.split(' ').any(|word| word == name)
}

pub(super) fn check_function(name: &str) -> Result<()> {
    check_identifier(name)?;
    if name.starts_with('_')
        || is_reserved(name)
        || TAKEN.split(' ').chain(c_functions()).any(|word| word == name)
    {
        return Err(invalid(format!(
            "{name:?} cannot name a kernel: C, C++, Rust or the C library has a use for it"
        )));
    }
    Ok(())
}

/// A name for each parameter. They differ in upper case too, as the macros have them.
pub(super) fn parameters(wanted: Vec<String>) -> Result<Vec<String>> {
    let (mut taken, mut names) = (HashSet::from(["SCRATCH".to_owned()]), Vec::new());
    for (position, mut name) in wanted.into_iter().enumerate() {
        check_identifier(&name)?;
        if name.starts_with('_') {
            name.insert(0, 'p');
        }
        while is_reserved(&name) || !taken.insert(name.to_uppercase()) {
            name = format!("{name}_{position}");
        }
        names.push(name);
    }
    Ok(names)
}
