//! The `grainlog` program. Each command reads its flags, and leaves the work to a library.

mod allocator;
mod demo;
mod failure;
mod import;
mod logging;
mod oncall;
mod operate;
mod query;
mod running;
mod serve;
mod user;
mod variables;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A log database that reads only what a query needs.
#[derive(Parser)]
#[command(name = "grainlog", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the database
    Serve(Box<serve::ServeOptions>),
    /// Run SQL on a server, at a prompt or from a script
    Client(grainlog_client::ShellOptions),
    /// Load generated logs into a new server, time queries with the optimisations off and on, and find an incident
    Demo(demo::DemoOptions),
    /// Add, remove or list the users that a server lets in
    #[command(subcommand)]
    User(user::UserCommand),
    /// Load log files into a data folder or a running server
    Import(Box<import::ImportOptions>),
    /// Run SQL on a data folder, with no server
    Query(query::QueryOptions),
    #[command(flatten)]
    OnCall(oncall::OnCallCommand),
    #[command(flatten)]
    Operate(operate::OperateCommand),
}

fn main() -> ExitCode {
    allocator::keep_freed_memory_longer();
    allocator::refuse_huge_pages();
    let words = oncall::with_context_flags_apart(std::env::args_os());
    // SAFETY: no thread has been started yet.
    let command = unsafe { variables::parse::<Arguments>(words) }.command;
    match &command {
        Command::Serve(options) => {
            options.logging.start();
            variables::warn_of_misspellings::<Arguments>();
        }
        _ => logging::LogOptions::WARNINGS.start(),
    }
    let mut prints_json = matches!(&command, Command::OnCall(command) if command.prints_json());
    let result = match command {
        Command::Serve(options) => serve::run(&options),
        Command::Client(options) => return grainlog_client::run_shell(&options),
        Command::Demo(options) => demo::run(options),
        Command::User(command) => command.run(),
        Command::Import(options) => import::run(*options),
        Command::Query(options) => query::run(options, &mut prints_json),
        Command::OnCall(command) => command.run(),
        Command::Operate(command) => command.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            failure::report(&error, prints_json);
            ExitCode::FAILURE
        }
    }
}
