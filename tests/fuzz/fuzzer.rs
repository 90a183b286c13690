//! libFuzzer brings `main`, and the library what it calls.
#![no_main]

use mqrig as _;
