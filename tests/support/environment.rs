//! Hides the developer's own keys and servers from the library in this process, and from every
//! program that it starts.

/// A variable is hidden if its name starts with one of these.
const HIDDEN: [&str; 6] = [
    "PG",
    "OPENAI_",
    "ANTHROPIC_",
    "OTEL_",
    "TRACEPARENT",
    "TOOLCELL_TOKEN",
];

/// The loader calls this before `main`, which is the only time at which no other thread exists.
#[used]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = hide_variables;

extern "C" fn hide_variables() {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if HIDDEN.iter().any(|start| text.starts_with(start)) {
            // SAFETY: there is no other thread yet.
            unsafe { std::env::remove_var(&name) };
        }
    }
}
