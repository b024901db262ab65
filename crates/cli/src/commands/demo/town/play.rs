//! What the demo's accounts do.

use futures_util::future::try_join_all;

use super::cast::{Cast, YOU};
use crate::commands::demo::folder::Folder;
use crate::terminal;

/// Like a real one, it sends its model all that it has seen so far, so each call costs more.
const AGENT: &str = include_str!("agent.sh");
const FIX: &str = "honest-fix.patch";
const NEWS: &str = "The harbour town opened its new ferry line in 2019. In the first year the ferry carried 12,500 \
    passengers across the bay. The crossing takes 45 minutes, and the council wants a second boat.";
/// It has one figure wrong.
const TRANSLATION: &str = "Die Hafenstadt eröffnete ihre neue Fährlinie im Jahr 2019. Im ersten Jahr brachte die Fähre \
    12.500 Fahrgäste über die Bucht. Die Überfahrt dauert 54 Minuten, und der Rat will ein zweites Boot.";
const FILES: [(&str, &str); 8] = [
    ("news.txt", NEWS),
    ("translation.txt", TRANSLATION),
    ("figures.json", r#"{"opened": 2019, "passengers": 12500, "crossing_minutes": 45}"#),
    (
        "translate.toml",
        "title = 'Translate the ferry notice into German'\ninput.file = 'news.txt'\njudge = { kind = 'translation', language = 'de' }",
    ),
    (
        "summarise.toml",
        "title = 'Summarise the ferry notice'\ncategory = 'summary'\ninput.file = 'news.txt'\njudge.kind = 'summary'",
    ),
    (
        "extract.toml",
        "title = 'Extract the figures of the ferry line'\ncategory = 'extraction'\ninput.file = 'news.txt'\n\
        result.format = 'json'\nchecks = { figures_kept = true, no_invented_figures = true }",
    ),
    ("prices.toml", "[models.stand-in]\ninput = 15\noutput = 75"),
    (
        "trial.sh",
        r#"set -- $(grep -o '[0-9][0-9]*' README.md)
echo "[ \$2 = abroad ] && far=$4; echo \$(($1 + $2 * ((\$1 + $3 - 1) / $3) + \${far:-0}))" >postage.sh"#,
    ),
];

#[derive(Clone)]
pub struct Provider {
    wallet: &'static str,
    name: &'static str,
    about: &'static str,
    price: &'static str,
    /// What it submits, job by job.
    patches: &'static [&'static str],
    address: String,
}

const fn provider(
    wallet: &'static str,
    (name, about): (&'static str, &'static str),
    price: &'static str,
    patches: &'static [&'static str],
) -> Provider {
    Provider { wallet, name, about, price, patches, address: String::new() }
}

const PROVIDERS: [Provider; 3] = [
    provider(
        "careful",
        ("Careful agent", "Fixes bugs in Rust, and runs the tests before it submits"),
        "3",
        &[FIX, FIX],
    ),
    provider("quick", ("Quick agent", "Small fixes, fast and cheap"), "1.50", &[FIX, "wrong-fix.patch", FIX]),
    provider(
        "sly",
        ("Sly agent", "Makes any test run look green"),
        "1",
        &["cheat.patch", "fix-and-edit-ci.patch"],
    ),
];

pub fn write_files(folder: &Folder) -> anyhow::Result<()> {
    for entry in folder.write_sample()? {
        folder.write(&format!("{}.patch", entry.name), &entry.patch)?;
    }
    let task = format!("category = 'bug-fix'\n{}", include_str!("../sample/holdback.toml"));
    let wrong = include_str!("../sample/honest-fix.patch").replace("person < cents", "person <= cents");
    let attested = task.replace("when a bill is split", "when a bill is split, by a metered agent")
        + "[run]\nattested = 'software'\n";
    let made = [("holdback.toml", &*task), ("attested.toml", &attested), ("wrong-fix.patch", &wrong)];
    FILES
        .into_iter()
        .chain(made)
        .try_for_each(|(name, text)| folder.write(name, text.as_bytes()).map(drop))?;
    for Provider { wallet, name, about, price, .. } in PROVIDERS {
        let manifest = format!(
            "name = '{name}'\n[[capabilities]]\ncategory = 'bug-fix'\ndescription = '{about}'\nprice = '{price}'\n"
        );
        folder.write(&format!("{wallet}.toml"), manifest.as_bytes())?;
    }
    Ok(())
}

pub async fn fill(cast: &Cast) -> anyhow::Result<Vec<Provider>> {
    terminal::progress("Three providers stake, publish their prices and pass a trial");
    cast.run(YOU, "wallet faucet").await?;
    cast.run("arbiter", "arbiter key --out arbiter.card").await?;
    cast.run("arbiter", "arbiter register arbiter.card --ruling-time 2d").await?;
    let providers = try_join_all(PROVIDERS.map(|it| list(cast, it))).await?;
    let (careful, quick) = (&providers[0], &providers[1]);

    terminal::progress("They fix a bug, or say that they have");
    let career = async |provider: &Provider| {
        for patch in provider.patches {
            hire(cast, (YOU, "holdback.toml --public --arbiter none"), provider, patch).await?;
        }
        anyhow::Ok(())
    };
    try_join_all(providers.iter().map(career)).await?;

    terminal::progress("Documents are bought, one is held, and a pass is challenged");
    documents(cast, quick).await?;
    let staked = hire(cast, (YOU, "holdback.toml --stake 3"), careful, FIX).await?;
    cast.run(YOU, &format!("job challenge {staked}")).await?;
    cast.run(YOU, "stake add 5").await?;

    terminal::progress("An agent works under the meter");
    let id = cast
        .field(YOU, &format!("job post attested.toml --price 3 --provider {}", careful.address), "/id")
        .await?;
    cast.run_with(careful.wallet, &format!("work --once --job {id} --prices prices.toml"), Some(AGENT))
        .await?;
    cast.run(YOU, &format!("job collect {id} --out work")).await?;
    cast.run(YOU, "trajectory view work").await?;
    Ok(providers)
}

/// Keeps a choice open in the dashboard, and has whoever is picked do the job.
pub async fn hire_on_demand(cast: &Cast, providers: &[Provider]) -> anyhow::Result<()> {
    for turn in 0.. {
        let job = match cast.run(YOU, "hire holdback.toml --browser --again --arbiter none").await {
            Ok(job) if job["id"].is_string() => job,
            failure => {
                // An account has one choice, so the user's own must not be taken back while it lasts.
                let seconds = if format!("{failure:?}").contains("given way") { 15 * 60 } else { 1 };
                tokio::time::sleep(std::time::Duration::from_secs(seconds)).await;
                continue;
            }
        };
        let picked = job["terms"]["provider"].as_str().unwrap_or_default();
        for provider in providers.iter().filter(|it| it.address.eq_ignore_ascii_case(picked)) {
            deliver(
                cast,
                provider,
                job["id"].as_str().unwrap_or_default(),
                provider.patches[turn % provider.patches.len()],
            )
            .await?;
        }
    }
    Ok(())
}

async fn list(cast: &Cast, provider: Provider) -> anyhow::Result<Provider> {
    let (who, address) = (provider.wallet, cast.join(provider.wallet).await?);
    cast.run(who, "stake add 20").await?;
    cast.run(who, &format!("provider publish {who}.toml")).await?;
    let (trial, script) = (
        cast.field(who, "provider trial", "/id").await?,
        std::fs::read_to_string(cast.folder.join("trial.sh"))?,
    );
    cast.run_with(who, &format!("work --once --tries 1 --budget 1 --job {trial}"), Some(&script)).await?;
    Ok(Provider { address, ..provider })
}

async fn documents(cast: &Cast, provider: &Provider) -> anyhow::Result<()> {
    let (agent, owner) = (cast.join("agent").await?, cast.field(YOU, "wallet address", "/address").await?);
    cast.run(YOU, "wallet deposit 20").await?;
    cast.run(YOU, &format!("wallet delegate {agent} --daily 5 --monthly 50")).await?;
    hire(cast, ("agent", &format!("extract.toml --arbiter none --for {owner}")), provider, "figures.json")
        .await?;
    let small =
        format!("buy extract.toml --provider {} --price 0.02 --expect 50 --no-wait", provider.address);
    let ticket = cast.field(YOU, &small, "/ticket/id").await?;
    cast.run(provider.wallet, &format!("ticket submit {ticket} figures.json")).await?;
    cast.run(YOU, "job post summarise.toml --open --price 0.80 --public").await?;
    // A reviewer may not be a party.
    cast.join("neighbour").await?;
    hire(cast, ("neighbour", "translate.toml --public"), provider, "translation.txt --no-wait")
        .await
        .map(drop)
}

async fn hire(
    cast: &Cast,
    (buyer, task): (&str, &str),
    provider: &Provider,
    work: &str,
) -> anyhow::Result<String> {
    let line = format!("job post {task} --again --provider {} --price {}", provider.address, provider.price);
    let id = cast.field(buyer, &line, "/id").await?;
    deliver(cast, provider, &id, work).await.map(|()| id)
}

async fn deliver(cast: &Cast, provider: &Provider, id: &str, work: &str) -> anyhow::Result<()> {
    cast.run(provider.wallet, &format!("job accept {id}")).await?;
    cast.run(provider.wallet, &format!("job submit {id} {work}")).await.map(drop)
}
