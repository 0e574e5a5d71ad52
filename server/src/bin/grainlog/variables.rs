//! Every flag of `serve` is also a variable: `GRAINLOG_` and its name in capitals.
//!
//! No other command reads these, and one that names no flag is no error. So neither the client's `GRAINLOG_PASSWORD`
//! does harm, nor the `GRAINLOG_PORT` and its kin that Kubernetes sets for a Service named `grainlog`.

use std::env;
use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::error::ContextKind;
use clap::{Arg, ArgAction, Command, Parser};

use crate::failure::report_wrong_flags;

const PREFIX: &str = "GRAINLOG_";
const SERVE: &str = "serve";
/// What [`BoolishValueParser`] takes for false.
const NO: [&str; 6] = ["0", "f", "false", "n", "no", "off"];

/// As [`Parser::parse_from`], with the variables. A flag wins over its variable.
///
/// # Safety
///
/// It changes the environment, as clap reads variables nowhere else. So no other thread may have been started.
pub(crate) unsafe fn parse<Arguments: Parser>(words: Vec<OsString>) -> Arguments {
    for flag in flags_of_serve(&Arguments::command()) {
        let Some(variable) = flag.get_long().map(variable_of) else { continue };
        let Ok(value) = env::var(&variable) else { continue };
        // SAFETY: the caller has no other thread that could read the environment meanwhile.
        unsafe {
            match tidy(flag, &value) {
                Some(value) => env::set_var(variable, value),
                None => env::remove_var(variable),
            }
        }
    }
    let mut command = Arguments::command().mut_subcommand(SERVE, |serve| serve.mut_args(with_variable));
    let matches = command.try_get_matches_from_mut(words);
    matches.and_then(|matches| Arguments::from_arg_matches(&matches)).unwrap_or_else(|error| {
        report_wrong_flags(&error);
        if error.use_stderr() && env::args_os().nth(1).is_some_and(|first| first == SERVE) {
            name_variables_behind(&error, &command);
        }
        std::process::exit(error.exit_code())
    })
}

fn variable_of(flag: &str) -> String {
    PREFIX.to_owned() + &flag.to_uppercase().replace('-', "_")
}

fn with_variable(flag: Arg) -> Arg {
    let Some(variable) = flag.get_long().map(variable_of) else { return flag };
    let flag = match flag.get_action() {
        ArgAction::SetTrue => flag.value_parser(BoolishValueParser::new()),
        // A variable repeats a flag with commas, unless the flag's values may hold one and it has chosen otherwise.
        ArgAction::Append if flag.get_value_delimiter().is_none() => flag.value_delimiter(','),
        _ => flag,
    };
    // A URL may hold a password, which `--help` must not print.
    flag.env(&*variable.leak()).hide_env_values(true)
}

/// The value as its writer meant it, or `None` for a variable that is meant not to be set.
fn tidy(flag: &Arg, value: &str) -> Option<String> {
    // A Secret that was made from a file ends in a newline, which would make it name another folder or store.
    let value = value.trim();
    match flag.get_action() {
        // Clap would count these as a flag that was given, which then needs some flags and rules out others.
        _ if value.is_empty() => None,
        ArgAction::SetTrue if NO.iter().any(|no| value.eq_ignore_ascii_case(no)) => None,
        ArgAction::Append => Some(Vec::from_iter(value.split(',').map(str::trim)).join(",")),
        _ => Some(value.to_owned()),
    }
}

fn is_on_command_line(flag: &Arg) -> bool {
    let names_it = |word: &str| word.strip_prefix("--").and_then(|rest| rest.split('=').next()) == flag.get_long();
    env::args_os().any(|word| names_it(&word.to_string_lossy()))
}

fn flags_of_serve(command: &Command) -> impl Iterator<Item = &Arg> {
    command.find_subcommand(SERVE).into_iter().flat_map(Command::get_arguments)
}

/// Clap's message names a flag, which its reader may never have typed.
fn name_variables_behind(error: &clap::Error, command: &Command) {
    let blamed = [ContextKind::InvalidArg, ContextKind::PriorArg].map(|kind| error.get(kind).map(ToString::to_string));
    for flag in flags_of_serve(command).filter(|flag| blamed.contains(&Some(flag.to_string()))) {
        let variable = flag.get_env().filter(|variable| env::var_os(variable).is_some() && !is_on_command_line(flag));
        if let Some((name, variable)) = flag.get_long().zip(variable) {
            eprintln!("--{name} comes from the variable {}.", variable.display());
        }
    }
}

/// A misspelled flag is refused, but a misspelled variable would leave a limit off, or the users, without a word.
pub(crate) fn warn_of_misspellings<Arguments: Parser>() {
    let known: Vec<_> = flags_of_serve(&Arguments::command()).filter_map(Arg::get_long).map(variable_of).collect();
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|name| !known.contains(name)) {
        let is_meant = |variable: &&String| strsim::damerau_levenshtein(variable, &name.to_uppercase()) <= 1;
        if let Some(meant) = known.iter().find(is_meant) {
            tracing::warn!("The variable {name} is ignored. Is it meant to be {meant}?");
        }
    }
}
