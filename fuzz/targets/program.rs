#![no_main]

tidelog_fuzz::target!(program);
