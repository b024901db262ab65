//! Wires the judges to the desk, which cannot reach them.

use futures_util::future::BoxFuture;
use holdback_jobs::{Brief, Judge, random_bytes};
use holdback_judge::Bench;
use holdback_protocol::digest::Digest;
use holdback_protocol::judging::Judgement;
use holdback_protocol::receipt::SigningKey;

pub struct SigningBench {
    pub bench: Bench,
    pub key: SigningKey,
}

impl std::fmt::Debug for SigningBench {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("SigningBench(..)")
    }
}

impl Judge for SigningBench {
    fn decides(&self) -> bool {
        self.bench.models.role(holdback_judge::Role::Source).is_some()
    }

    fn judge(
        &self,
        Brief { spec, submission, terms, texts }: Brief,
    ) -> BoxFuture<'_, Result<Judgement, String>> {
        Box::pin(async move {
            let found = self.bench.examine(&terms, &texts.input, &texts.result).await?;
            Ok(found.about(spec, submission, Digest(random_bytes())).signed(&self.key))
        })
    }
}
