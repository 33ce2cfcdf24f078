#![no_main]

tidelog_fuzz::target!(state);
