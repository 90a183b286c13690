//! `mqrig model walk` with no system: a person picks each step, and may keep the steps as tests.

use std::io::{BufRead, IsTerminal, Read};
use std::path::PathBuf;

use super::write_out;
use crate::cli::console;
use crate::lang::{Diagnostic, Result, suggest};
use crate::model::generate::Suite;
use crate::model::{Automaton, Mealy};
use crate::report::model::{suite, walk};

const LONGEST_LINE: u64 = 1 << 20;

pub(super) fn by_hand(automaton: &Automaton, save: Option<&PathBuf>, inputs: &[PathBuf]) -> Result<()> {
    if save.is_some() {
        Mealy::of(automaton, "a suite of fixed inputs")?;
    }
    let (mut tests, mut test) = (Vec::new(), Vec::new());
    let mut keyboard = std::io::stdin().lock();
    console::print("type an input or its number, `undo`, `new` for another test, or `quit`\n")?;
    for number in 1.. {
        let (state, mut line) = (automaton.end_of(&test), Vec::new());
        console::print(walk::menu(automaton, state))?;
        let read = keyboard.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
        if read.map_err(|error| Diagnostic::rig(format!("cannot read standard input: {error}")))? == 0 {
            break;
        }
        let line = String::from_utf8_lossy(&line);
        match (choice(automaton, state, line.trim()), line.trim()) {
            (Ok(edge), _) => test.push(edge),
            (_, "") => {}
            (_, "undo") => {
                test.pop();
            }
            (_, "new") => tests.push(std::mem::take(&mut test)),
            (_, "quit") => break,
            // A person can try again, but a script would go on from the wrong state.
            (Err(error), _) if keyboard.is_terminal() => console::error(&error),
            (Err(error), _) => return Err(error.at_line("standard input", number)),
        }
    }
    tests.push(test);
    tests.retain(|test| !test.is_empty());
    let tests = Suite { name: "walk".into(), tests, is_cut: false };
    if save.is_some() {
        write_out(&suite::json(automaton, &tests), save, inputs)?;
    }
    console::print(suite::text(automaton, &tests))
}

/// A name goes before a number, since an input may be called `1`.
fn choice(automaton: &Automaton, state: usize, word: &str) -> Result<usize> {
    let edges = automaton.leaving(state);
    let named = edges.clone().filter(|(_, edge)| {
        edge.input.is_some() && automaton.input_name(edge) == word || automaton.label(edge) == word
    });
    match named.map(|(number, _)| number).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [_, ..] => Err(Diagnostic::new(format!("`{word}` can go several ways")).help("type the number of one")),
        [] => {
            let numbered = word.parse::<usize>().ok().and_then(|number| edges.clone().nth(number.checked_sub(1)?));
            let help = suggest(word, edges.map(|(_, edge)| automaton.input_name(edge)).filter(|name| !name.is_empty()));
            let unknown = || Diagnostic::new(format!("`{word}` is not a step from here")).maybe_help(help);
            numbered.map(|(number, _)| number).ok_or_else(unknown)
        }
    }
}
