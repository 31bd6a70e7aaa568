//! What Maven's `settings.xml` says about where to download from.

use std::{env, fs, path::Path};

use globset::GlobBuilder;
use roxmltree::{Document, Node};
use url::Url;

use super::GatewayError;
use crate::{logging, model::Digest};

const CENTRAL: &str = "https://repo.maven.apache.org/maven2/";
const PLUGIN_PORTAL: &str = "https://plugins.gradle.org/m2/";

/// What a repository is asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ArtifactKinds {
    Anything,
    Releases,
    /// Gradle's plugins and their libraries. Unlike the others, this repository is not one that the user chose.
    GradlePlugins,
}

/// A Maven repository, with the credentials for it.
pub(super) struct Repository {
    /// Ends with a slash.
    pub url: Url,
    pub kinds: ArtifactKinds,
    pub login: Option<(String, String)>,
    pub headers: Vec<(String, String)>,
}

impl Repository {
    pub fn has_credentials(&self) -> bool {
        self.login.is_some() || !self.headers.is_empty() || !self.url.username().is_empty()
    }

    /// Its URL, without any user name or password.
    pub fn shown_url(&self) -> String {
        format!("{}://{}", self.url.scheme(), &self.url[url::Position::BeforeHost..])
    }
}

/// An HTTP proxy, with its login in its URL.
#[derive(Clone)]
pub(super) struct Proxy {
    pub url: Url,
    /// Host names, with `*` for any characters.
    bypass: Vec<String>,
}

/// The repositories and the proxy of a `settings.xml`.
pub(super) struct MavenSettings {
    /// In the order in which they are asked.
    pub repositories: Vec<Repository>,
    pub proxy: Option<Proxy>,
}

impl MavenSettings {
    pub fn load(path: Option<&Path>) -> Result<Self, GatewayError> {
        let settings = match path.map(fs::read) {
            Some(Ok(bytes)) => Self::parse(&String::from_utf8_lossy(&bytes)),
            Some(Err(error)) => Err(error.to_string()),
            None => Self::parse("<settings/>"),
        };
        settings.map_err(|cause| GatewayError::Settings { path: path.map(Path::to_owned).unwrap_or_default(), cause })
    }

    /// A digest of the repositories and of who logs in to them, since some hide their files from strangers. It covers
    /// no password.
    pub fn digest(&self) -> Digest {
        let identities = self.repositories.iter().map(|repository| {
            let user = repository.login.as_ref().map_or(repository.url.username(), |(user, _)| user);
            let headers: Vec<_> = repository.headers.iter().map(|(name, _)| name).collect();
            (repository.shown_url(), repository.kinds as u8, user, headers)
        });
        Digest::of_json(&identities.collect::<Vec<_>>())
    }

    fn parse(xml: &str) -> Result<Self, String> {
        let document = Document::parse(xml).map_err(|error| error.to_string())?;
        let root = document.root_element();
        add_secrets(root);
        let mirrors: Vec<_> = list(root, "mirrors").collect();
        let mut declared = declared_repositories(root);
        if !declared.iter().any(|(id, ..)| id == "central") {
            declared.push(("central".to_owned(), CENTRAL.to_owned(), ArtifactKinds::Releases));
        }
        // A mirror of a repository that only POMs name stands in for that repository.
        declared.extend(mirrors.iter().filter(|mirror| !is_blocked(**mirror)).map(|mirror| place(*mirror)));
        declared.push(("gradle-plugins".to_owned(), PLUGIN_PORTAL.to_owned(), ArtifactKinds::GradlePlugins));

        let mut repositories: Vec<Repository> = Vec::new();
        for (id, url, kinds) in declared {
            let is_mirror = mirrors.iter().any(|mirror| place(*mirror).0 == id && place(*mirror).1 == url);
            let (id, url, kinds) = match mirror_of(&mirrors, &id, &url).filter(|_| !is_mirror) {
                Some(mirror) if is_blocked(mirror) => continue,
                Some(mirror) => place(mirror),
                None => (id, url, kinds),
            };
            let url = Url::parse(&format!("{}/", url.trim_end_matches('/')))
                .map_err(|error| format!("the URL of the repository {id:?} is not valid ({error})"))?;
            if repositories.iter().all(|repository| repository.url != url) {
                let server = list(root, "servers").find(|server| text(*server, "id").as_ref() == Some(&id));
                let headers = server.map(headers).unwrap_or_default();
                repositories.push(Repository { url, kinds, login: server.and_then(login), headers });
            }
        }
        let proxy = list(root, "proxies").find(|proxy| text(*proxy, "active").as_deref() != Some("false"));
        Ok(Self { repositories, proxy: proxy.map(Proxy::parse).transpose()? })
    }
}

impl Proxy {
    fn parse(proxy: Node) -> Result<Self, String> {
        let host = text(proxy, "host").unwrap_or_default();
        let port = text(proxy, "port").unwrap_or("8080".to_owned());
        // `protocol` names the traffic that goes through the proxy; Maven always speaks HTTP to it.
        let mut url = Url::parse(&format!("http://{host}:{port}"))
            .map_err(|error| format!("the address of the proxy is not valid ({error})"))?;
        if let Some((user, password)) = login(proxy) {
            // The setters escape everything but the escape character.
            let escaped = |text: &str| text.replace('%', "%25");
            url.set_username(&escaped(&user))
                .and_then(|()| url.set_password(Some(&escaped(&password))))
                .map_err(|()| "the proxy has no host")?;
        }
        let bypass = text(proxy, "nonProxyHosts").unwrap_or_default();
        Ok(Self { url, bypass: bypass.split(['|', ',']).map(|host| host.trim().to_owned()).collect() })
    }

    pub fn carries(&self, url: &Url) -> bool {
        let globs = self.bypass.iter().filter_map(|host| GlobBuilder::new(host).case_insensitive(true).build().ok());
        !globs.into_iter().any(|glob| glob.compile_matcher().is_match(url.host_str().unwrap_or_default()))
    }
}

/// The id, URL and content of the repositories in active profiles.
fn declared_repositories(root: Node) -> Vec<(String, String, ArtifactKinds)> {
    let named: Vec<_> = list(root, "activeProfiles").filter_map(|id| id.text()).map(interpolate).collect();
    let is_active = |profile: &Node| {
        text(*profile, "id").is_some_and(|id| named.contains(&id))
            || child(*profile, "activation").and_then(|rule| text(rule, "activeByDefault")).as_deref() == Some("true")
    };
    let profiles = list(root, "profiles").filter(is_active);
    profiles
        .flat_map(|profile| list(profile, "repositories").chain(list(profile, "pluginRepositories")))
        .map(place)
        .collect()
}

fn place(node: Node) -> (String, String, ArtifactKinds) {
    (text(node, "id").unwrap_or_default(), text(node, "url").unwrap_or_default(), ArtifactKinds::Anything)
}

fn is_blocked(mirror: Node) -> bool {
    text(mirror, "blocked").as_deref() == Some("true")
}

/// The mirror that replaces a repository. As in Maven, a mirror of exactly this id wins over the first whose patterns
/// match.
fn mirror_of<'a, 'x>(mirrors: &[Node<'a, 'x>], id: &str, url: &str) -> Option<Node<'a, 'x>> {
    let url = Url::parse(url).ok();
    let external = url.as_ref().and_then(Url::host_str).is_some_and(|host| host != "localhost" && host != "127.0.0.1");
    let matches = |pattern: &str| match pattern {
        "*" => true,
        "external:*" => external,
        "external:http:*" => external && url.as_ref().is_some_and(|url| url.scheme() == "http"),
        _ => pattern == id,
    };
    let patterns = |mirror: &Node| text(*mirror, "mirrorOf").unwrap_or_default();
    let by_pattern = |mirror: &&Node| {
        let patterns = patterns(mirror);
        let mut patterns = patterns.split(',').map(str::trim);
        patterns.clone().any(matches) && !patterns.any(|pattern| pattern.strip_prefix('!') == Some(id))
    };
    mirrors.iter().find(|mirror| patterns(mirror) == id).or_else(|| mirrors.iter().find(by_pattern)).copied()
}

/// Keeps every password, passphrase and header value of the settings out of the logs.
fn add_secrets(root: Node) {
    for node in list(root, "servers").chain(list(root, "proxies")) {
        let passwords = ["password", "passphrase"].into_iter().filter_map(|name| text(node, name));
        let values = headers(node).into_iter().map(|(_, value)| value);
        passwords.chain(values).for_each(|secret| logging::add_secret(&secret));
    }
}

fn login(node: Node) -> Option<(String, String)> {
    Some((text(node, "username")?, text(node, "password").unwrap_or_default()))
}

fn headers(server: Node) -> Vec<(String, String)> {
    let headers =
        child(server, "configuration").into_iter().flat_map(|configuration| list(configuration, "httpHeaders"));
    headers.filter_map(|header| Some((text(header, "name")?, text(header, "value")?))).collect()
}

fn child<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    node.children().find(|child| child.tag_name().name() == name)
}

fn list<'a, 'x>(node: Node<'a, 'x>, name: &str) -> impl Iterator<Item = Node<'a, 'x>> + use<'a, 'x> {
    child(node, name).into_iter().flat_map(|list| list.children()).filter(Node::is_element)
}

fn text(node: Node, name: &str) -> Option<String> {
    child(node, name)?.text().map(interpolate)
}

/// Fills in `${env.NAME}` and `${user.home}`. Like Maven, it leaves what it does not know.
fn interpolate(text: &str) -> String {
    let value = |name: &str| match name {
        "user.home" => dirs::home_dir().map(|home| home.display().to_string()),
        _ => env::var(name.strip_prefix("env.")?).ok(),
    };
    let mut pieces = text.trim().split("${");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| match piece.split_once('}').and_then(|(name, rest)| Some(value(name)? + rest)) {
        Some(filled) => done + &filled,
        None => done + "${" + piece,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(xml: &str) -> Vec<String> {
        let settings =
            MavenSettings::parse(&format!("\u{feff}<settings xmlns='urn:settings'>{xml}</settings>")).unwrap();
        settings.repositories.iter().map(|repository| repository.url.to_string()).collect()
    }

    fn mirror(of: &str) -> String {
        format!("<mirrors><mirror><id>m</id><url> https://m.test/a </url><mirrorOf>{of}</mirrorOf></mirror></mirrors>")
    }

    const PROFILES: &str = "<profiles>
        <profile><id>on</id><repositories><repository><id>a</id><url>https://a.test</url></repository></repositories></profile>
        <profile><id>off</id><repositories><repository><id>b</id><url>https://b.test</url></repository></repositories></profile>
        </profiles><activeProfiles><activeProfile>on</activeProfile></activeProfiles>";

    #[test]
    fn active_profiles_come_before_central() {
        assert_eq!(urls(""), [CENTRAL, PLUGIN_PORTAL]);
        assert_eq!(urls(PROFILES), ["https://a.test/", CENTRAL, PLUGIN_PORTAL]);
    }

    #[test]
    fn mirrors_replace_what_they_match() {
        assert_eq!(urls(&(mirror("*") + PROFILES)), ["https://m.test/a/"]);
        assert_eq!(urls(&(mirror("external:*, !a") + PROFILES)), ["https://a.test/", "https://m.test/a/"]);
        assert_eq!(urls(&mirror("central")), ["https://m.test/a/", PLUGIN_PORTAL]);
        assert_eq!(urls(&mirror("named-by-a-pom")), [CENTRAL, "https://m.test/a/", PLUGIN_PORTAL]);
    }

    #[test]
    fn the_active_proxy_spares_its_non_proxy_hosts() {
        let xml = "<settings><proxies><proxy><active>false</active><host>old.test</host></proxy>
            <proxy><host>p.test</host><port>3128</port><username>u</username><password>a@%41</password>
            <nonProxyHosts>*.inner.test|localhost</nonProxyHosts></proxy></proxies></settings>";
        let proxy = MavenSettings::parse(xml).unwrap().proxy.unwrap();
        assert_eq!(proxy.url.as_str(), "http://u:a%40%2541@p.test:3128/");
        assert!(proxy.carries(&CENTRAL.parse().unwrap()));
        assert!(!proxy.carries(&"https://repo.inner.test/".parse().unwrap()));
    }

    #[test]
    fn fills_in_the_environment() {
        assert_eq!(interpolate("a${env.PATH}b${other}${"), format!("a{}b${{other}}${{", env::var("PATH").unwrap()));
    }
}
