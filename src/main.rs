// To add a tool, put `src/NAME.rs` beside this file and write its name between the brackets.
dynask::main!();
