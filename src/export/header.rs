//! The C header, which is C++ too. Only checked names and quoted strings of the user's enter it.

use std::fmt::{self, Display, Formatter};

use gradlift_jit::export::ALIGNMENT;

use super::interface::{Interface, Parameter, listed};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) struct Header<'a>(pub &'a Interface<'a>);

/// A string literal with these bytes.
fn quoted(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        // Two question marks could start a trigraph.
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn declaration(parameter: &Parameter<'_>) -> String {
    format!(
        "{}{} *{}, ",
        if parameter.is_result { "" } else { "const " },
        parameter.types().0,
        parameter.name
    )
}

impl Header<'_> {
    fn describe(&self, f: &mut Formatter<'_>, parameter: &Parameter<'_>) -> fmt::Result {
        let stem = format!("{}_{}", self.0.name, parameter.name);
        let upper = stem.to_uppercase();
        writeln!(f, "\n/* {} */", parameter.about())?;
        writeln!(f, "#define {upper}_LEN {}", parameter.len())?;
        writeln!(f, "#define {upper}_RANK {}", parameter.shape.len())?;
        for (axis, extent) in parameter.shape.iter().enumerate() {
            writeln!(f, "#define {upper}_DIM{axis} {extent}")?;
        }
        if let Some([height, width]) = parameter.pattern.map(|pattern| pattern.shape()) {
            writeln!(f, "#define {upper}_HEIGHT {height}\n#define {upper}_WIDTH {width}")?;
            writeln!(
                f,
                "/* Entry k is at (rows[k], columns[k]), counted from 0. Those of column j begin at column_starts[j]. */"
            )?;
        }
        for (list, numbers) in parameter.lists() {
            // C has no empty arrays.
            let numbers = listed(if numbers.is_empty() { &[0] } else { numbers }, "    ");
            writeln!(f, "static const int64_t {stem}_{list}[] = {{\n    {numbers}\n}};")?;
        }
        Ok(())
    }
}

impl Display for Header<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Interface { name, platform, object, parameters, messages } = self.0;
        let (upper, needs, scratch_bytes) = (name.to_uppercase(), platform.needs(), object.scratch_bytes);
        let linking = match object.needs_routines {
            true => format!(
                "libgradlift_routines.a -lm\n * That library is the crate gradlift-routines {VERSION}, built for the same target."
            ),
            false => "-lm".into(),
        };
        write!(
            f,
            r#"/* The kernel {name}, exported by gradlift {VERSION}. It belongs with the {name}.o that was written beside it.
 *
 * It is for {platform}, and needs {needs}.
 * Link with: cc main.c {name}.o {linking}
 */
#ifndef GRADLIFT_EXPORTED_{name}
#define GRADLIFT_EXPORTED_{name}

#include <stdbool.h>
#include <stdint.h>

#define {upper}_TARGET "{platform}"
#define {upper}_NEEDS "{needs}"
#define {upper}_NEEDS_ROUTINES {}
#define {upper}_SCRATCH_BYTES {scratch_bytes}
#define {upper}_SCRATCH_ALIGNMENT {ALIGNMENT}
"#,
            u8::from(object.needs_routines)
        )?;
        parameters.iter().try_for_each(|parameter| self.describe(f, parameter))?;
        let declarations: String = parameters.iter().map(declaration).collect();
        let case =
            |(code, message): &(u32, String)| format!("    case {code}: return {};\n", quoted(message));
        let cases: String = messages.iter().map(case).collect();
        write!(
            f,
            r#"
#ifdef __cplusplus
extern "C" {{
#endif

/* Returns 0, or else a code for {name}_message, and then the results are unspecified.
 *
 * Arrays are dense and in row-major order. A result overlaps nothing else. The scratch memory has the size and the
 * alignment above, and any contents. Threads may call at once, each with its own. */
int {name}({declarations}void *scratch);

/* Returns 1 if this CPU can run it, and else 0. */
int {name}_supported(void);

#ifdef __cplusplus
}}
#endif

/* What a code means. */
static inline const char *{name}_message(int code) {{
    switch (code) {{
    case 0: return "no error";
{cases}    default: return "not a code of this kernel";
    }}
}}

#endif
"#
        )
    }
}
