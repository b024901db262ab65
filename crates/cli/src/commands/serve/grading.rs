//! The options for who grades: this process, or workers on a queue.

use std::num::NonZeroU16;

use holdback_jobs::Policy;
use holdback_jobs::examiner::Pool;
use holdback_node::Queue;
use holdback_trust::Chance;

use crate::options::given;
use crate::typed;

#[derive(clap::Args)]
pub struct GradingOptions {
    /// How many submissions are graded at once [default: 2, or with --queue as many as there are workers]
    #[arg(long, value_name = "N")]
    graders: Option<NonZeroU16>,
    /// Leave the grading to `holdback grader` workers on this NATS server, as nats://USER:PASSWORD@HOST:4222 or with tls://
    #[arg(long, env = "HOLDBACK_QUEUE", hide_env_values = true, value_name = "URL")]
    queue: Option<String>,
    /// The share of workers' answers that another worker checks, such as 0.1 or 10%
    #[arg(long, default_value = "0.05", value_parser = typed::chance, value_name = "SHARE")]
    regrade_rate: Chance,
}

impl GradingOptions {
    pub fn queue(&self) -> Option<Queue> {
        given(&self.queue).map(|url| Queue { url, regrade_rate: self.regrade_rate })
    }

    pub fn places(&self) -> usize {
        let usual = if self.queue().is_some() { Pool::PLACES_MAX } else { Policy::default().graders };
        self.graders.map_or(usual, |count| count.get().into())
    }
}
