//! The gateway between real clients and scripted upstreams, all on loopback.

#[path = "../support/answers.rs"]
mod answers;
mod budget;
mod clients;
mod gas;
mod keys;
mod limits;
mod metering;
mod prices;
mod proxy;
mod refusals;
mod run;
#[path = "../support/server.rs"]
mod server;
