//! Any text is either refused or read as rules.
#![no_main]

use isoplan::egraph::Rules;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Rules::empty().add_text("fuzz.rules", text);
});
