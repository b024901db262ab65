//! What every container of blobs must do.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use holdback_store::{Blobs, Container, Error};

use crate::services::Server;

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries(folder).flat_map(|shard| entries(&shard)).collect()
}

fn in_folder(folder: &Path, key: u8) -> Blobs {
    Blobs::new(Container::folder(folder).unwrap(), [key; 32])
}

/// The longest is more than a bucket takes in one part.
async fn holds_every_law(container: Container, longest: usize) {
    let blobs = Blobs::new(container.clone(), [1; 32]);
    for length in [0, 1, 65_535, 65_536, 65_537, longest] {
        let (name, content) = (format!("../{length}"), b"secret".repeat(length / 6 + 1)[..length].to_vec());
        assert_eq!(blobs.get(name.clone()).await.unwrap(), None);
        blobs.put(name.clone(), Cursor::new(content.clone())).await.unwrap();
        blobs.put(name.clone(), &b"later"[..]).await.unwrap();
        assert!(blobs.get(name).await.unwrap() == Some(content));
    }
    let racers = (0..8).map(async |number| {
        blobs.put("race".into(), Cursor::new([number])).await.unwrap();
        blobs.get("race".into()).await.unwrap().unwrap()
    });
    let seen = join_all(racers).await;
    assert!(seen.iter().all(|content| *content == seen[0]), "{seen:?}");
    for _ in 0..2 {
        blobs.remove("race".into()).await.unwrap();
    }
    assert!(Blobs::new(container.clone(), [2; 32]).get("../1".into()).await.is_err());

    let folder = tempfile::tempdir().unwrap();
    let copy = Container::folder(folder.path()).unwrap();
    let inventory = container.scan(Some(&copy)).await.unwrap();
    assert_eq!((inventory.objects, inventory), (6, copy.scan(Some(&container)).await.unwrap()));
    assert_eq!(in_folder(folder.path(), 1).get("../1".into()).await.unwrap().unwrap(), b"s");
    let is_plain =
        |file: &PathBuf| fs::read(file).unwrap().windows(6).take(99_999).any(|part| part == b"secret");
    assert!(!files(folder.path()).iter().any(is_plain));
}

#[tokio::test]
async fn a_folder_holds_every_law() {
    holds_every_law(Container::folder(tempfile::tempdir().unwrap().path()).unwrap(), 131_072).await;
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn a_bucket_holds_every_law_and_its_outage_is_no_loss_with_s3() {
    let mut server = Server::s3();
    let open = |url: &str, variables| Container::bucket(url.into(), variables);
    let bucket = open("s3://holdback/a prefix/", server.s3_variables()).await.unwrap();
    holds_every_law(bucket.clone(), 8 << 20).await;
    let other = open("s3://holdback", server.s3_variables()).await.unwrap();
    assert_eq!(other.scan(None).await.unwrap().objects, 0);

    let refusal = async |url, variables| open(url, variables).await.err().unwrap().to_string();
    let with = |name: &str, value: &str| [server.s3_variables(), vec![(name.into(), value.into())]].concat();
    assert!(refusal("s3://absent", server.s3_variables()).await.contains("no such bucket"));
    assert!(
        refusal("s3://holdback", with("AWS_SECRET_ACCESS_KEY", "wrong")).await.contains("refuses these keys")
    );
    assert!(refusal("s3://holdback", with("AWS_ACCESS_KEY_ID", "holdback\r")).await.contains("line break"));
    assert!(
        refusal("s3://holdback", with("AWS_ENDPOINT_URL", "127.0.0.1:1")).await.contains("must be a URL")
    );
    assert!(refusal("holdback", server.s3_variables()).await.contains("s3://BUCKET"));

    let blobs = Blobs::new(bucket, [1; 32]);
    server.kill();
    let outage = blobs.get("../1".into()).await;
    assert!(matches!(outage, Err(Error::Blob(error)) if error.kind() != std::io::ErrorKind::InvalidData));
    server.start();
    assert_eq!(blobs.get("../1".into()).await.unwrap().unwrap(), b"s");
}

#[tokio::test]
async fn a_cut_changed_or_swapped_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let blobs = in_folder(folder.path(), 1);
    blobs.put("other".into(), &b"another blob"[..]).await.unwrap();
    let swapped = fs::read(&files(folder.path())[0]).unwrap();
    blobs.remove("other".into()).await.unwrap();
    blobs.put("blob".into(), Cursor::new(vec![7; 70_000])).await.unwrap();

    let file = files(folder.path()).remove(0);
    let whole = fs::read(&file).unwrap();
    let mut changed = whole.clone();
    changed[100] ^= 1;
    let at_a_chunks_end = whole[..4 + 19 + 65_536 + 16].to_vec();
    for damaged in [changed, at_a_chunks_end, whole[..10].to_vec(), swapped] {
        fs::write(&file, damaged).unwrap();
        assert!(blobs.get("blob".into()).await.unwrap_err().to_string().contains("damaged"));
    }
}

/// A node's health check reads one blob that it knows to be there.
#[tokio::test]
async fn a_folder_that_is_gone_is_an_outage_and_no_loss() {
    let parent = tempfile::tempdir().unwrap();
    let [folder, away] = ["blobs", "away"].map(|name| parent.path().join(name));
    let blobs = in_folder(&folder, 1);
    blobs.put("mark".into(), std::io::empty()).await.unwrap();

    fs::rename(&folder, &away).unwrap();
    let outage = blobs.get("mark".into()).await;
    assert!(matches!(outage, Err(Error::Blob(error)) if error.kind() != std::io::ErrorKind::InvalidData));
    assert!(blobs.put("new".into(), std::io::empty()).await.is_err() && !folder.exists());

    // What a disk that is not mounted leaves.
    fs::create_dir(&folder).unwrap();
    assert!(
        blobs.get("mark".into()).await.is_err() && blobs.put("new".into(), std::io::empty()).await.is_err()
    );

    fs::rename(&away, &folder).unwrap();
    assert_eq!(blobs.get("mark".into()).await.unwrap(), Some(Vec::new()));
}
