//! Takes a package apart and puts it together again, with the faults that a test asks for.

use std::{fs, io::Read};

use regminer::model::Digest;
use serde_json::{Value, json};
use tar::{EntryType, Header};

#[derive(Clone)]
pub struct Member {
    /// Within the package's folder.
    pub path: String,
    pub kind: EntryType,
    /// A file's content, or a link's target.
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Archive {
    pub manifest: Value,
    pub members: Vec<Member>,
}

impl Archive {
    pub fn open(file: impl AsRef<std::path::Path>) -> Self {
        let mut tar = tar::Archive::new(zstd::Decoder::new(fs::File::open(file).unwrap()).unwrap());
        let members = tar.entries().unwrap().map(|entry| {
            let mut entry = entry.unwrap();
            let mut bytes = entry.link_name_bytes().unwrap_or_default().into_owned();
            entry.read_to_end(&mut bytes).unwrap();
            let path = str::from_utf8(&entry.path_bytes()).unwrap().split_once('/').unwrap().1.to_owned();
            Member { path, kind: entry.header().entry_type(), bytes }
        });
        let mut members: Vec<_> = members.collect();
        let first = members.remove(0);
        assert_eq!(first.path, "manifest.json");
        Self { manifest: serde_json::from_slice(&first.bytes).unwrap(), members }
    }

    #[track_caller]
    pub fn member(&mut self, path: &str) -> &mut Member {
        self.members.iter_mut().find(|member| member.path == path).expect(path)
    }

    /// Adds or replaces a member, and says so in the manifest.
    pub fn put(&mut self, path: &str, kind: EntryType, bytes: impl Into<Vec<u8>>) -> &mut Self {
        let (bytes, mode) = (bytes.into(), if kind == EntryType::Symlink { "symlink" } else { "plain" });
        self.manifest["files"][path] = json!({ "sha256": Digest::of(&bytes), "mode": mode });
        self.members.retain(|member| member.path != path);
        self.members.push(Member { path: path.into(), kind, bytes });
        self.seal()
    }

    /// Works out the payload's digest as docs/packages.md says to.
    pub fn seal(&mut self) -> &mut Self {
        let mut files = self.manifest["files"].as_object().unwrap().clone();
        files
            .retain(|path, _| path.starts_with("versions/") || path.starts_with("jars/") || path.ends_with("ing.diff"));
        let mut payload = json!({ "environments": self.manifest["environments"], "files": files });
        payload.sort_all_objects();
        self.manifest["payload"] = json!(Digest::of(payload.to_string()));
        self
    }

    pub fn save(&self, file: &str) {
        let mut tar = tar::Builder::new(Vec::new());
        let bytes = self.manifest.to_string().into_bytes();
        for member in
            [&Member { path: "manifest.json".into(), kind: EntryType::Regular, bytes }].into_iter().chain(&self.members)
        {
            let is_link = matches!(member.kind, EntryType::Symlink | EntryType::Link);
            let (target, content) = if is_link { (&member.bytes[..], &[][..]) } else { (&[][..], &member.bytes[..]) };
            // The builder would refuse the paths that some tests need.
            let path = if member.path.starts_with('/') { member.path.clone() } else { format!("bug/{}", member.path) };
            tar.append_pax_extensions(
                [("path", path.as_bytes()), ("linkpath", target)].into_iter().filter(|(_, value)| !value.is_empty()),
            )
            .unwrap();
            tar.append(&header("name", member.kind, content.len() as u64), content).unwrap();
        }
        fs::write(file, zstd::encode_all(&tar.into_inner().unwrap()[..], 1).unwrap()).unwrap();
    }
}

pub fn header(path: &str, kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_path(path).unwrap();
    header.set_entry_type(kind);
    header.set_mode(0o755);
    header.set_size(size);
    header.set_cksum();
    header
}
