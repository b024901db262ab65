//! The contracts through their Rust client. Every test runs on the embedded chain and on anvil.

/// Makes two tests of each named `async fn(World)`.
macro_rules! on_both_chains {
    ($($body:ident),+ $(,)?) => {$(
        mod $body {
            #[tokio::test]
            async fn embedded() {
                super::$body(crate::world::World::embedded().await).await;
            }

            #[tokio::test]
            async fn anvil() {
                super::$body(crate::world::World::anvil().await).await;
            }
        }
    )+};
}

mod anvil;
mod calls;
mod committing;
mod deploying;
mod deposits;
mod disputes;
mod gas;
mod life;
mod prepaid;
mod refusals;
mod stakes;
mod staking;
mod world;
