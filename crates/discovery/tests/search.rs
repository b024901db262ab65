//! Search with the real model, which `scripts/tools` fetches.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::LazyLock;

use holdback_discovery::{Embedder, Embedding, Index, download};

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/model");
static EMBEDDER: LazyLock<Embedder> = LazyLock::new(|| Embedder::open(Path::new(MODEL)).unwrap());

fn index_of(texts: &[&str], embed: impl Fn(&str) -> Option<Embedding>) -> Index {
    let mut index = Index::default();
    texts.iter().enumerate().for_each(|(slot, text)| index.add(slot, text, embed(text)).unwrap());
    index.commit().unwrap();
    index
}

fn found(index: &Index, query: &str) -> Vec<usize> {
    index.search(query, None, |_| true).unwrap().iter().map(|hit| hit.slot).collect()
}

#[test]
fn fused_search_beats_bm25_on_paraphrases() {
    let lines = include_str!("paraphrases.tsv").lines().filter(|line| !line.starts_with('#'));
    let rows: Vec<Vec<&str>> = lines.map(|line| line.split('\t').collect()).collect();
    let index =
        index_of(&rows.iter().map(|row| row[0]).collect::<Vec<_>>(), |text| EMBEDDER.embed(text).ok());
    for (column, wording) in [(1, "freely worded"), (2, "in other words")] {
        let [bm25, fused] = [false, true].map(|is_fused| {
            let rank = |(slot, row): (usize, &Vec<&str>)| {
                let embedding = is_fused.then(|| EMBEDDER.embed(row[column]).unwrap());
                index
                    .search(row[column], embedding.as_ref(), |_| true)
                    .unwrap()
                    .iter()
                    .position(|hit| hit.slot == slot)
            };
            let reciprocals =
                rows.iter().enumerate().filter_map(rank).map(|place| 1.0 / (place as f64 + 1.0));
            reciprocals.sum::<f64>() / rows.len() as f64
        });
        println!("Mean reciprocal rank, {wording}: BM25 {bm25:.2}, fused {fused:.2}");
        assert!(fused > bm25 + 0.1, "{wording}: {fused} against {bm25}");
    }
}

/// The expected values are ONNX Runtime's, for the same model.
#[test]
fn the_encoder_agrees_with_another_runtime() {
    let embed = |text| EMBEDDER.embed(text).unwrap();
    let tests = embed("Fixes failing pytest suites in Python libraries");
    for (text, expected) in [("my python unit tests are red", 0.3135), ("Ünïcode: 東京 is far away", -0.0181)]
    {
        assert!(
            (tests.cosine(&embed(text)) - expected).abs() < 0.005,
            "{text}: {}",
            tests.cosine(&embed(text))
        );
    }
    assert_eq!(Embedding::from_bytes(&tests.to_bytes()), tests);
    assert!(embed("").cosine(&embed("")) > 0.999);
}

#[test]
fn a_slot_that_is_used_again_is_found_by_its_new_meaning_alone() {
    let (mut index, [east, north]) =
        (Index::default(), [[1.0, 0.0], [0.0, 1.0]].map(|it| Embedding::of(&it)));
    let found = |index: &Index, query| {
        index.search("", Some(query), |_| true).unwrap().iter().map(|it| it.slot).collect::<Vec<_>>()
    };
    (0..2).for_each(|slot| index.add(slot, "text", Some(east.clone())).unwrap());
    index.remove(0);
    assert_eq!(found(&index, &east), [1]);
    index.add(0, "text", Some(north.clone())).unwrap();
    assert_eq!((found(&index, &east), found(&index, &north)), (vec![1], vec![0]));
}

#[test]
fn a_query_is_only_words_and_a_removed_text_is_gone() {
    let mut index = index_of(&["Fixes failing tests", "Writes the café's documentation"], |_| None);
    for query in ["fix AND (", "text:\"failed* -", "TESTING\0"] {
        assert_eq!(found(&index, query), [0], "{query}");
    }
    assert_eq!((found(&index, "cafe"), found(&index, "the"), found(&index, "")), (vec![1], vec![], vec![]));
    assert_eq!(Index::shared_words("Fixing the docs", "Fixes failing tests"), ["Fixing"]);
    assert!(index.search("tests", None, |slot| slot != 0).unwrap().is_empty());

    index.remove(0);
    index.add(0, "Draws charts", None).unwrap();
    index.commit().unwrap();
    assert_eq!((found(&index, "tests"), found(&index, "chart")), (vec![], vec![0]));
}

#[tokio::test]
async fn a_model_comes_from_a_hub_once_and_whole() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let hub = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty())
                .collect();
            let (name, file) = head[0].split(' ').nth(1).unwrap().split_once("/resolve/main/").unwrap();
            let body = std::fs::read(Path::new(MODEL).join(file)).ok().filter(|_| name != "/a/missing");
            let (status, body) = body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let length = body.len() + usize::from(name == "/a/cut" && file == "tokenizer.json");
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n")
                .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    let models = tempfile::tempdir().unwrap();
    for name in ["a/missing", "a/cut", "../b", "a/b/c"] {
        assert!(download(&hub, name, models.path()).await.unwrap_err().to_string().contains(name));
    }
    assert_eq!(models.path().read_dir().unwrap().count(), 0);
    let folder = download(&hub, "a/b", models.path()).await.unwrap();
    assert_eq!(download("no hub", "a/b", models.path()).await.unwrap(), folder);
    assert_eq!(Embedder::open(&folder).unwrap().fingerprint(), EMBEDDER.fingerprint());

    std::fs::write(folder.join("model.safetensors"), "version https://git-lfs").unwrap();
    assert!(Embedder::open(&folder).unwrap_err().to_string().starts_with("model.safetensors: "));
}
