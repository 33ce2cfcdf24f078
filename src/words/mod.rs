//! Automata over the streams of a program: `analyze`, `equiv` and `certain`.
