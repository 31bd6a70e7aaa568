//! Reads and applies unified diffs. Patches pass through editors, mail and language models, so line ends and
//! trailing blanks do not count, and a hunk is looked for where its line number is wrong. Its text must match.

use crate::git::Tree;

/// One file's part of a patch. A side is `None` where the file is created or deleted.
#[derive(Debug, Default)]
pub(super) struct FilePatch<'a> {
    pub old: Option<String>,
    pub new: Option<String>,
    pub keeps_old: bool,
    is_binary: bool,
    /// Whether Git's header tells of a change that has no hunk, such as a rename.
    needs_no_hunk: bool,
    hunks: Vec<Hunk<'a>>,
}

#[derive(Debug)]
struct Hunk<'a> {
    /// The line of the patch at which it starts.
    line: usize,
    /// The number of the old file's lines that come before it.
    start: usize,
    /// Its lines, each with its mark: a space, `-`, `+`, or `\` where the line before has no line end.
    lines: Vec<(u8, &'a [u8])>,
}

/// Parses a patch, giving its paths as those of `tree`. An error is one sentence for the user.
pub(super) fn parse<'a>(patch: &'a [u8], tree: &Tree) -> Result<Vec<FilePatch<'a>>, String> {
    let patch = patch.strip_prefix(b"\xef\xbb\xbf").unwrap_or(patch);
    let end = if patch.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines: Vec<&[u8]> = patch.split_inclusive(|byte| *byte == end).map(without_end).collect();
    let mut files = Vec::<FilePatch>::new();
    let mut at = 0;
    let mut is_announced = false;
    while let Some(line) = lines.get(at).map(|line| String::from_utf8_lossy(line)) {
        at += 1;
        let next = lines.get(at).and_then(|next| next.strip_prefix(b"+++ ")).map(String::from_utf8_lossy);
        if let Some(names) = line.strip_prefix("diff --git ") {
            let names = names.trim_end();
            let middle = [" b/", " \"b/", " "].iter().find_map(|sign| names.find(sign)).unwrap_or(0);
            files.push(FilePatch { old: name(&names[..middle]), new: name(&names[middle..]), ..FilePatch::default() });
            is_announced = true;
        } else if let (Some(old), Some(new)) = (line.strip_prefix("--- "), next) {
            let announced = files.pop_if(|_| std::mem::take(&mut is_announced)).unwrap_or_default();
            files.push(FilePatch { old: name(old), new: name(&new), ..announced });
            at += 1;
        } else if line.starts_with("@@") {
            let file = files.last_mut().ok_or(format!("the hunk at line {at} names no file; add --- and +++ lines"))?;
            file.hunks.push(hunk(&line, at, &lines[at..])?);
            at += file.hunks.last().map_or(0, |hunk| hunk.lines.len());
            is_announced = false;
        } else if let Some(file) = files.last_mut().filter(|_| is_announced) {
            file.old.take_if(|_| line.starts_with("new file"));
            file.new.take_if(|_| line.starts_with("deleted file"));
            file.keeps_old |= line.starts_with("copy from");
            file.is_binary |= line.starts_with("GIT binary patch") || line.starts_with("Binary files");
            let whole = ["new file", "deleted file", "rename to", "copy to", "new mode"];
            file.needs_no_hunk |= file.is_binary || whole.iter().any(|start| line.starts_with(start));
        }
    }
    if files.is_empty() && !patch.trim_ascii().is_empty() {
        return Err("this is not a unified diff in UTF-8 or the project's encoding; make one with `git diff`".into());
    }
    strip_folders(&mut files, tree);
    for file in &mut files {
        if file.hunks.is_empty() && !file.needs_no_hunk {
            let path = file.new.as_ref().or(file.old.as_ref()).map_or("a file", String::as_str);
            return Err(format!("the patch names {path} but has no hunk for it; it may have been cut short"));
        }
        // `diff -N` gives a new file an old name too.
        let only_adds =
            |hunk: &Hunk| hunk.start == 0 && hunk.lines.iter().all(|(mark, _)| matches!(mark, b'+' | b'\\'));
        file.old.take_if(|old| !tree.contains(old) && matches!(&file.hunks[..], [hunk] if only_adds(hunk)));
    }
    Ok(files)
}

fn without_end(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\n' | b'\r'] = line {
        line = rest;
    }
    line
}

/// `diff -u` puts a date after the name, and Git quotes one that is not ASCII.
fn name(text: &str) -> Option<String> {
    let text = text.trim_start().split('\t').next().unwrap_or_default();
    let text = text.split("  ").next().unwrap_or_default().trim_end();
    let Some(quoted) = text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) else {
        return (text != "/dev/null").then(|| text.replace('\\', "/"));
    };
    let mut parts = quoted.split('\\');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let octal = part.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(octal.into_iter().chain(part.bytes().skip(if octal.is_some() { 3 } else { 0 })));
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn hunk<'a>(header: &str, line: usize, below: &[&'a [u8]]) -> Result<Hunk<'a>, String> {
    let range = |sign: char| {
        let text = header.split_whitespace().find_map(|word| word.strip_prefix(sign))?;
        let (first, count) = text.split_once(',').unwrap_or((text, "1"));
        first.parse::<usize>().ok().zip(count.parse::<usize>().ok())
    };
    let ((first, mut old), (_, mut new)) =
        range('-').zip(range('+')).ok_or(format!("line {line} is not a hunk's header such as @@ -1,2 +1,3 @@"))?;
    let miscounted = || format!("the hunk at line {line} does not have as many lines as its header says");
    let mut hunk = Hunk { line, start: first.saturating_sub(old.min(1)), lines: Vec::new() };
    loop {
        let next = below.get(hunk.lines.len()).copied();
        let (mark, text) = match next.map(<[u8]>::split_first) {
            Some(Some((b'\\', text))) => (b'\\', text),
            _ if old + new == 0 => break,
            Some(Some((mark @ (b' ' | b'-' | b'+'), text))) => (*mark, text),
            // An editor has taken the space off an empty line.
            Some(None) => (b' ', &[][..]),
            // Only lines that stay are missing, as when blank lines at the end were trimmed.
            None if old == new && hunk.lines.last().is_some_and(|(mark, _)| *mark == b' ') => break,
            _ => return Err(miscounted()),
        };
        old = old.checked_sub(usize::from(matches!(mark, b' ' | b'-'))).ok_or_else(miscounted)?;
        new = new.checked_sub(usize::from(matches!(mark, b' ' | b'+'))).ok_or_else(miscounted)?;
        hunk.lines.push((mark, text));
    }
    // A change that the header does not count would be dropped without a word. `--` starts a signature or a file.
    let is_change = |line: &&[u8]| line.starts_with(b"+") || line.starts_with(b"-") && !line.starts_with(b"--");
    let rest = below[hunk.lines.len()..].iter().find(|line| !line.starts_with(b" "));
    if rest.is_some_and(is_change) { Err(miscounted()) } else { Ok(hunk) }
}

/// Takes off `a/` and `b/`, or whatever other folders come before the project's own, as `patch -p` does.
fn strip_folders(files: &mut [FilePatch], tree: &Tree) {
    let strip = |path: &str, count: usize| path.splitn(count + 1, '/').nth(count).map(str::to_owned);
    let depth = |path: &String| (0..32).find(|count| strip(path, *count).is_some_and(|path| tree.contains(&path)));
    let common = files.iter().find_map(|file| depth(file.new.as_ref().filter(|_| file.old.is_some())?));
    for file in files {
        // `diff -u A.java.orig A.java` and `diff -u A.java A.java.new` are not renames.
        if let (Some(old), Some(new)) = (&mut file.old, &mut file.new) {
            if depth(old).is_none() && depth(new).is_some() {
                old.clone_from(new);
            } else if new.starts_with(old.as_str()) {
                new.clone_from(old);
            }
        }
        let of_file = file.old.as_ref().and_then(depth);
        for path in [&mut file.old, &mut file.new].into_iter().flatten() {
            let is_git = path.starts_with("a/") || path.starts_with("b/");
            let count = depth(path).filter(|_| !is_git).or(of_file).or(common).unwrap_or(is_git.into());
            *path = strip(path, count).unwrap_or(path.clone());
        }
    }
}

impl FilePatch<'_> {
    /// New lines end as the file's first line does.
    pub fn apply(&self, content: &[u8]) -> Result<Vec<u8>, String> {
        if self.is_binary {
            return Err("binary changes are not supported".into());
        }
        let old: Vec<&[u8]> = content.split_inclusive(|byte| *byte == b'\n').collect();
        let end: &[u8] = if old.first().is_some_and(|line| line.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
        let mut new = Vec::new();
        let mut done = 0;
        for hunk in &self.hunks {
            let expected = hunk.lines.iter().filter(|(mark, _)| matches!(mark, b' ' | b'-'));
            let expected: Vec<_> = expected.map(|(_, text)| text.trim_ascii_end()).collect();
            let fits = |at: &usize| {
                let lines = old.get(*at..*at + expected.len());
                lines.is_some_and(|lines| lines.iter().map(|line| line.trim_ascii_end()).eq(expected.iter().copied()))
            };
            let place = (done..=old.len()).filter(fits).min_by_key(|at| at.abs_diff(hunk.start));
            let place = place.ok_or(format!("the lines that the hunk at line {} expects are not there", hunk.line))?;
            new.extend(old[done..place].concat());
            done = place;
            let mut was_added = false;
            for (mark, text) in &hunk.lines {
                match mark {
                    b' ' => new.extend(old[done]),
                    b'+' if new.last().is_some_and(|byte| *byte != b'\n') => new.extend([end, text, end].concat()),
                    b'+' => new.extend([text, end].concat()),
                    b'\\' if was_added => new.truncate(new.len() - end.len()),
                    _ => {}
                }
                done += usize::from(matches!(mark, b' ' | b'-'));
                was_added = *mark == b'+';
            }
        }
        new.extend(old[done..].concat());
        Ok(new)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::git::{self, File};

    const PATCH: &str = "diff --git a/s/A b/s/A\n--- a/s/A\n+++ b/s/A\n@@ -1,4 +1,4 @@\n one\n \n-two\n+2\n three\n";

    fn patched(content: &str, patch: &str) -> Result<String, String> {
        let files = parse(patch.as_bytes(), &Tree::from_iter([("s/A", File::of(content))]))?;
        assert_eq!((files[0].old.as_deref(), files[0].new.as_deref()), (Some("s/A"), Some("s/A")));
        Ok(String::from_utf8(files[0].apply(content.as_bytes())?).unwrap())
    }

    #[test]
    fn a_patch_applies_however_it_was_saved_and_the_file_keeps_its_line_ends() {
        let plain = PATCH.split_once('\n').unwrap().1;
        for patch in [
            PATCH.to_owned(),
            format!("\u{feff}{}", PATCH.replace('\n', "\r\n")),
            PATCH.replace("\n \n", "\n\n").trim_end().to_owned(),
            PATCH.replace('\n', "\r"),
            PATCH.replace("-1,4 +1,4", "-70,4 +70,4"),
            format!("Try this:\n```diff\n{plain}```\n"),
            plain.replace("a/s/A", "s/A.orig\t2020-01-01").replace("b/s/A", "s/A\t2020-01-02"),
            plain.replace("a/s/A", "/tmp/old/s/A").replace("b/s/A", "new/s/A"),
        ] {
            assert_eq!(patched("one\n\ntwo\nthree\n", &patch).unwrap(), "one\n\n2\nthree\n", "{patch}");
            assert_eq!(patched("one\r\n\r\ntwo\r\nthree\r\n", &patch).unwrap(), "one\r\n\r\n2\r\nthree\r\n");
        }
    }

    #[test]
    fn a_patch_that_is_cut_miscounted_or_for_other_text_is_refused() {
        let refusal = |patch: &str| patched("one\n\ntwo\nthree\n", patch).unwrap_err();
        assert!(refusal(&PATCH.replace("-two", "-too")).contains("hunk at line 4 expects"));
        assert!(refusal(&PATCH.replace("-1,4 +1,4", "-1,2 +1,2")).contains("as many lines"));
        assert!(refusal(PATCH.split("+2").next().unwrap()).contains("as many lines"));
        assert!(refusal(PATCH.split("@@").next().unwrap()).contains("names s/A but has no hunk"));
        assert!(refusal("class A {}").contains("not a unified diff"));
    }

    #[test]
    fn a_new_file_of_a_recursive_diff_is_created() {
        let patch = format!("{PATCH}--- a/s/B\t1970-01-01\n+++ b/s/B\t2020-01-01\n@@ -0,0 +1 @@\n+new\n");
        let files = parse(patch.as_bytes(), &Tree::from_iter([("s/A", File::of(""))])).unwrap();
        assert_eq!((files[1].old.as_deref(), files[1].new.as_deref()), (None, Some("s/B")));
        assert_eq!(files[1].apply(b"").unwrap(), b"new\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]
        #[test]
        fn what_git_writes_applies(old in "([-+a@]{0,3}\n){1,20}b?", new in "([-+a@]{0,3}\n){1,20}c?") {
            let [from, to] = [&old, &new].map(|text| Tree::from_iter([("s/A", File::of(text.as_str()))]));
            prop_assume!(old != new);
            let patch = String::from_utf8(git::diff(&from, &to).unwrap()).unwrap();
            prop_assert_eq!(patched(&old, &patch), Ok(new));
        }
    }
}
