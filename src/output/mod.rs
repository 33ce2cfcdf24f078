//! Prints facts and draws pictures.
