//! The `grainlog` program.

mod access;
mod allocator;
mod collect;
mod demo;
mod execution;
mod explorer;
mod http;
mod import;
mod line;
mod logging;
mod native;
mod operate;
mod serve;
mod size;
mod syslog;
mod watcher;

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
    /// Load generated logs into a new server, and time queries with the optimisations off and on
    Demo(demo::Options),
    /// Add, remove or list the users that a server lets in
    #[command(subcommand)]
    User(access::UserCommand),
    #[command(flatten)]
    Files(import::Command),
    #[command(flatten)]
    Explore(explorer::Command),
    #[command(flatten)]
    Operate(operate::Command),
}

fn main() -> ExitCode {
    allocator::keep_freed_memory_longer();
    allocator::refuse_huge_pages();
    let command = Arguments::parse().command;
    match &command {
        Command::Serve(options) => options.logging.start(),
        _ => logging::LogOptions::WARNINGS.start(),
    }
    let result = match command {
        Command::Serve(options) => serve::run(&options),
        Command::Client(options) => return grainlog_client::run_shell(&options),
        Command::Demo(options) => demo::run(options),
        Command::User(command) => command.run(),
        Command::Files(command) => command.run(),
        Command::Explore(command) => command.run(),
        Command::Operate(command) => command.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("grainlog: {error:#}");
            ExitCode::FAILURE
        }
    }
}
