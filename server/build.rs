//! Lists the explorer's files for `src/routes/explorer/assets.rs` to embed. They are served as they are written.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

const FOLDER: &str = "../ui/public";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let (mut folders, mut files) = (vec![PathBuf::from(FOLDER)], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() { folders.push(path) } else { files.push(path) }
        }
    }
    files.sort();

    let mut list = String::new();
    for file in files {
        let name = file.strip_prefix(FOLDER)?.to_string_lossy().replace('\\', "/");
        let mut hasher = DefaultHasher::new();
        fs::read(&file)?.hash(&mut hasher);
        let tag = format!("\"{:016x}\"", hasher.finish());
        let bytes = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{FOLDER}/\", {name:?}))");
        writeln!(list, "Asset {{ name: {name:?}, tag: {tag:?}, bytes: {bytes} }},")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("assets.rs"), format!("&[{list}]"))?)
}
