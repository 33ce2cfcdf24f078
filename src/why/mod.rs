//! Explains why a fact holds, or why it does not.
