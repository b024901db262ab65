//! A task, an account and a model for `holdback run`, and the steps that a run leaves.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use holdback_harness::{Body, files, read_body};
use holdback_protocol::evidence::{Ending, EntryKind};
use holdback_protocol::trajectory::{Deed, Part, Parts};
use serde_json::Value;

use crate::mini::ScriptedModel;
use crate::support::{Done, Stage, ordinary_user, run};

/// Passes once `src/answer` says 42.
pub const TASK: &str = "title = 'Give the answer'\nsource = { repo = 'repo', base = 'base' }\npaths.writable = ['src/**']\n\
                        [tests]\ncommand = ['grep', '-q', '42', 'src/answer']\nrunner = 'exit-code'\n";
pub const SOLVE: &str = "echo 42 > src/answer";
/// Defines `ask MODEL`, which prints the gateway's answer.
pub const ASK: &str = r#"ask() {
    body='{"model":"'$1'","messages":[{"role":"user","content":"Hello"}]}'
    url=${OPENAI_BASE_URL#http://}; place=${url%%/*}
    exec 3<>/dev/tcp/${place%:*}/${place#*:}
    printf 'POST /%s/chat/completions HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n' "${url#*/}" $place $OPENAI_API_KEY >&3
    printf 'Content-Type: application/json\r\nConnection: close\r\nContent-Length: %s\r\n\r\n%s' ${#body} "$body" >&3
    cat <&3
}
"#;

pub struct Rig {
    pub stage: Stage,
    pub model: ScriptedModel,
    /// Whom root becomes, if anyone.
    user: Option<u32>,
}

impl Rig {
    /// [`TASK`], with more files or others.
    pub fn with(files: &[(&str, &str)]) -> Self {
        Self::on(Stage::with(&[&[("holdback.toml", TASK), ("repo/src/answer", "0\n")], files].concat()), &[])
    }

    pub fn on(stage: Stage, script: &[&str]) -> Self {
        Self { stage, model: ScriptedModel::start(script), user: None }
    }

    /// For this account and, if that is root, for an ordinary one too.
    pub fn for_each_account(files: &[(&str, &str)]) -> Vec<Self> {
        let ordinary = ordinary_user().map(|id| {
            let rig = Self { user: Some(id), ..Self::with(files) };
            run(Command::new("chown").args(["-R", &id.to_string()]).arg(rig.stage.path("")));
            rig.stage.bring_program();
            rig
        });
        [Self::with(files)].into_iter().chain(ordinary).collect()
    }

    /// `holdback run` on the stage's task, with no variable of this process but `PATH` and `HOME`.
    pub fn command(&self) -> Command {
        let mut command = self.stage.command();
        command.env_clear().envs(["PATH", "HOME"].map(|name| (name, std::env::var_os(name).unwrap())));
        if let Some(id) = self.user {
            command = Command::new(self.stage.path("holdback"));
            command
                .uid(id)
                .gid(id)
                .current_dir(self.stage.path(""))
                .env_clear()
                .env("PATH", "/usr/local/bin:/usr/bin:/bin");
        }
        command.env("HOLDBACK_CACHE", self.stage.path("cache")).env("HOLDBACK_HOME", self.stage.path("home"));
        self.model.serve(&mut command).args(["run", "holdback.toml"]);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Done {
        self.command().arg("--json").args(arguments).output().unwrap().into()
    }

    /// Runs a script of bash as the agent.
    pub fn script(&self, script: &str) -> Ran {
        Ran::of(self.run(&["--", "bash", "-c", script]))
    }
}

/// A run that was sealed.
pub struct Ran {
    pub result: Value,
    pub steps: Vec<(Deed, Parts)>,
    pub output: String,
    pub patch: String,
}

/// A program of a run.
#[derive(Debug)]
pub struct Program {
    pub id: u64,
    pub parent: Option<u64>,
    pub words: Vec<String>,
    pub file: String,
    pub ending: Option<Ending>,
}

impl Ran {
    #[track_caller]
    pub fn of(done: Done) -> Self {
        let result = done.verdict();
        let file =
            |name: &str| Path::new(result[name].as_str().unwrap_or_else(|| panic!("no {name}: {done:#?}")));
        let (body, steps) = steps_in(file("trajectory").parent().unwrap());
        let summary = body.extract.expect("it is sealed").seal.summary;
        assert_eq!(serde_json::to_value(summary.totals).unwrap(), result["cost"]);
        let text = |name| String::from_utf8_lossy(&std::fs::read(file(name)).unwrap()).into_owned();
        Self { output: text("output"), patch: text("patch"), steps, result }
    }

    #[track_caller]
    pub fn assert_reason(&self, code: &str) {
        assert_eq!(self.result["reason"]["code"], code, "{:#}\n{}", self.result, self.output);
    }

    /// The one program whose words end so.
    #[track_caller]
    pub fn program(&self, last_word: &str) -> Program {
        let mut found = self.programs().filter(|it| it.words.last().is_some_and(|word| word == last_word));
        let program = found
            .next()
            .unwrap_or_else(|| panic!("no `{last_word}`: {:#?}", self.programs().collect::<Vec<_>>()));
        assert!(found.next().is_none(), "`{last_word}` is there twice");
        program
    }

    pub fn programs(&self) -> impl Iterator<Item = Program> {
        self.steps.iter().filter_map(|(deed, parts)| {
            let Deed::Command { id, parent, ending, .. } = *deed else { return None };
            let file = String::from_utf8_lossy(parts.get(&Part::Path).map_or(&[], Vec::as_slice)).into();
            Some(Program {
                id,
                parent,
                ending,
                file,
                words: serde_json::from_slice(&parts[&Part::Command]).unwrap(),
            })
        })
    }

    pub fn file_changes(&self) -> Vec<(&str, Option<EntryKind>)> {
        let changes = self.steps.iter().filter_map(|(deed, parts)| match deed {
            Deed::File { now } => Some((std::str::from_utf8(&parts[&Part::Path]).unwrap(), *now)),
            _ => None,
        });
        changes.collect()
    }
}

/// Checks the body in a run's folder, as far as it goes.
pub fn steps_in(folder: &Path) -> (Body, Vec<(Deed, Parts)>) {
    let key = holdback_harness::read_key(folder).unwrap();
    let mut steps = Vec::new();
    let body = read_body(&folder.join(files::BODY), &key, &[], |step, parts| {
        steps.push((step.deed.clone(), parts.clone()));
        false
    });
    (body.unwrap(), steps)
}
