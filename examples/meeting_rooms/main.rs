//! dynask with one more tool. In your own copy, this line is `src/main.rs`, and `rooms.rs` lies beside it.

dynask::main!(rooms);
