//! A regression together with its contents, wherever they lie.

use std::{
    io::{self, Read},
    sync::Arc,
};

use crate::{
    git::{File, Tree},
    model::{Bundle, Digest, Listing, Recipe, Record, Side, Version},
    probe::{Engine, ProbeError, RunnableVersion, race::CodeChange},
    store::Blobs,
};

/// Contents by their digests: the store's blobs, or an unpacked package.
pub trait Contents: Send + Sync {
    fn open(&self, digest: Digest) -> io::Result<Box<dyn Read>>;

    fn read(&self, digest: Digest) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(digest)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Contents for Blobs {
    fn open(&self, digest: Digest) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(self.reader(digest).map_err(io::Error::other)?))
    }
}

/// All that it takes to run, check out or pack a regression. Nothing is read until it is needed.
#[derive(Clone)]
pub struct Replay {
    pub record: Record,
    pub bundle: Bundle,
    pub contents: Arc<dyn Contents>,
}

impl Replay {
    pub fn recipe(&self, version: Version) -> &Recipe {
        &self.bundle.versions[version].recipe
    }

    /// A version as it was recorded. Its jars have to be [provided](Self::provide_jars) before it is built.
    pub fn runnable(&self, version: Version) -> RunnableVersion {
        RunnableVersion {
            files: self.files(version),
            generated: self.generated(version),
            tests: self.migrated(version),
            recipe: self.recipe(version).clone(),
            date: self.record.dates[version],
        }
    }

    /// What the version's recipe runs on: the project, its generated files and the migrated tests.
    pub fn tree(&self, version: Version) -> Tree {
        self.runnable(version).tree()
    }

    /// The project, as committed.
    pub fn files(&self, version: Version) -> Tree {
        self.tree_of(&self.bundle.versions[version].files)
    }

    pub fn change(&self, side: Side) -> CodeChange {
        CodeChange { old: self.files(side.base()), new: self.files(side.target()) }
    }

    pub fn generated(&self, version: Version) -> Tree {
        self.tree_of(&self.bundle.versions[version].generated)
    }

    pub fn migrated(&self, version: Version) -> Tree {
        self.tree_of(&self.bundle.versions[version].migrated)
    }

    /// Puts the version's jars where the engine's JVMs can see them.
    pub fn provide_jars(&self, version: Version, engine: &Engine) -> Result<(), ProbeError> {
        for jar in self.recipe(version).jars() {
            engine.jvms.jars.ensure(jar, || self.contents.read(jar.sha256))?;
        }
        Ok(())
    }

    pub fn tree_of(&self, listing: &Listing) -> Tree {
        tree_of(listing, &self.contents)
    }
}

/// The files of a listing, each read when it is needed.
pub fn tree_of(listing: &Listing, contents: &Arc<dyn Contents>) -> Tree {
    let files = listing.iter().map(|(path, file)| {
        let contents = contents.clone();
        let digest = file.sha256;
        (path.as_str(), File::new(digest.into(), file.mode, Arc::new(move || contents.read(digest))))
    });
    files.collect()
}
