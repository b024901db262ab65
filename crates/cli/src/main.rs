//! The `holdback` command. Results go to standard output; progress and errors go to standard error.

// First, so that its macros reach the rest.
#[macro_use]
mod terminal;

mod commands;
mod config;
mod help;
mod layout;
mod options;
mod remote;
mod runtime;
mod startup;
mod typed;
mod written;

use std::process::ExitCode;

use clap::Parser;

/// Pay an AI agent only for work that checks out.
#[derive(Parser)]
#[command(name = "holdback", version)]
enum Command {
    Init(commands::init::Arguments),
    Check(commands::check::Arguments),
    Fix(commands::fix::Arguments),
    Advise(commands::advise::Arguments),
    Pack(commands::pack::Arguments),
    Compress(commands::compress::Arguments),
    Run(Box<commands::run::Arguments>),
    Trajectory(commands::trajectory::Arguments),
    Demo(commands::demo::Arguments),
    Verify(commands::verify::Arguments),
    Serve(Box<commands::serve::Arguments>),
    Grader(commands::grader::Arguments),
    Node(commands::node::Arguments),
    Mcp(Box<commands::mcp::Arguments>),
    Dashboard(commands::dashboard::Arguments),
    Deploy(commands::deploy::Arguments),
    Admin(commands::admin::Arguments),
    Doctor(commands::doctor::Arguments),
    Config(commands::config::Arguments),
    Completions(commands::completions::Arguments),
    Attest(commands::attest::Arguments),
    Wallet(commands::wallet::Arguments),
    Job(commands::job::Arguments),
    Buy(commands::job::buy::Arguments),
    Ticket(commands::ticket::Arguments),
    Channel(commands::channel::Arguments),
    Work(Box<commands::work::Arguments>),
    Provider(commands::provider::Arguments),
    Search(commands::search::Arguments),
    Hire(commands::job::hire::Arguments),
    Reputation(commands::reputation::Arguments),
    Backtest(commands::backtest::Arguments),
    Stake(commands::stake::Arguments),
    Arbiter(commands::arbiter::Arguments),
    Review(commands::review::Arguments),
    Judge(commands::judge::Arguments),
    Calibrate(commands::calibrate::Arguments),
    Watch(commands::watch::Arguments),
    Webhook(commands::webhook::Arguments),
    Log(commands::log::Arguments),
    AuditRate(commands::audit_rate::Arguments),
    Simulate(commands::simulate::Arguments),
}

fn main() -> ExitCode {
    if let Some(code) = holdback_node::serve_if_helper() {
        return code;
    }
    // SAFETY: no thread has been started yet.
    let command = match unsafe { startup::command() } {
        Ok(command) => command,
        Err(code) => return code,
    };
    let result = match command {
        Command::Deploy(arguments) => commands::deploy::run(&arguments),
        Command::Admin(arguments) => commands::admin::run(&arguments),
        Command::Serve(arguments) => commands::serve::run(&arguments),
        Command::Grader(arguments) => commands::grader::run(&arguments),
        Command::Node(arguments) => commands::node::run(&arguments),
        Command::Mcp(arguments) => commands::mcp::run(&arguments),
        Command::Dashboard(arguments) => commands::dashboard::run(&arguments),
        Command::Init(arguments) => commands::init::run(&arguments),
        Command::Doctor(arguments) => commands::doctor::run(&arguments),
        Command::Config(arguments) => commands::config::run(&arguments),
        Command::Completions(arguments) => commands::completions::run(&arguments),
        Command::Attest(arguments) => commands::attest::run(&arguments),
        Command::Check(arguments) => commands::check::run(&arguments),
        Command::Wallet(arguments) => commands::wallet::run(&arguments),
        Command::Job(arguments) => commands::job::run(&arguments),
        Command::Buy(arguments) => commands::job::buy::run(&arguments),
        Command::Ticket(arguments) => commands::ticket::run(&arguments),
        Command::Channel(arguments) => commands::channel::run(&arguments),
        Command::Work(arguments) => commands::work::run(&arguments),
        Command::Provider(arguments) => commands::provider::run(&arguments),
        Command::Search(arguments) => commands::search::run(&arguments),
        Command::Hire(arguments) => commands::job::hire::run(&arguments),
        Command::Reputation(arguments) => commands::reputation::run(&arguments),
        Command::Backtest(arguments) => commands::backtest::run(&arguments),
        Command::Stake(arguments) => commands::stake::run(&arguments),
        Command::Arbiter(arguments) => commands::arbiter::run(&arguments),
        Command::Review(arguments) => commands::review::run(&arguments),
        Command::Judge(arguments) => commands::judge::run(&arguments),
        Command::Calibrate(arguments) => commands::calibrate::run(&arguments),
        Command::Watch(arguments) => commands::watch::run(&arguments),
        Command::Webhook(arguments) => commands::webhook::run(&arguments),
        Command::Log(arguments) => commands::log::run(&arguments),
        Command::AuditRate(arguments) => commands::audit_rate::run(&arguments),
        Command::Simulate(arguments) => commands::simulate::run(&arguments),
        Command::Fix(arguments) => commands::fix::run(&arguments),
        Command::Advise(arguments) => commands::advise::run(&arguments),
        Command::Pack(arguments) => commands::pack::run(&arguments),
        Command::Compress(arguments) => commands::compress::run(&arguments),
        Command::Run(arguments) => commands::run::run(&arguments),
        Command::Trajectory(arguments) => commands::trajectory::run(&arguments),
        Command::Demo(arguments) => commands::demo::run(&arguments),
        Command::Verify(arguments) => commands::verify::run(&arguments),
    };
    terminal::end_step();
    result.and_then(|code| terminal::check_output().map(|()| code)).unwrap_or_else(|error| {
        terminal::report_error(&error);
        ExitCode::from(commands::UNUSABLE)
    })
}
