use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use holdback_store::Blobs;

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries(folder).flat_map(|shard| entries(&shard)).collect()
}

#[tokio::test]
async fn a_blob_of_any_length_reads_back_and_the_first_write_stays() {
    let folder = tempfile::tempdir().unwrap();
    let blobs = Blobs::open(folder.path(), [1; 32]).unwrap();
    for length in [0, 1, 65_535, 65_536, 65_537, 131_072] {
        let (name, content) = (format!("../{length}"), b"secret".repeat(30_000)[..length].to_vec());
        assert_eq!(blobs.get(name.clone()).await.unwrap(), None);
        blobs.put(name.clone(), Cursor::new(content.clone())).await.unwrap();
        blobs.put(name.clone(), &b"later"[..]).await.unwrap();
        assert_eq!(blobs.get(name).await.unwrap(), Some(content));
    }
    let files = files(folder.path());
    assert_eq!(files.len(), 6);
    assert!(files.iter().all(|file| !fs::read(file).unwrap().windows(6).any(|part| part == b"secret")));
}

#[tokio::test]
async fn a_cut_changed_or_swapped_file_and_another_key_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let blobs = Blobs::open(folder.path(), [1; 32]).unwrap();
    blobs.put("other".into(), &b"another blob"[..]).await.unwrap();
    let swapped = fs::read(&files(folder.path())[0]).unwrap();
    blobs.remove("other".into()).await.unwrap();
    blobs.put("blob".into(), Cursor::new(vec![7; 70_000])).await.unwrap();
    assert!(Blobs::open(folder.path(), [2; 32]).unwrap().get("blob".into()).await.is_err());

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
