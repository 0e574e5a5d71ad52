//! Which store a URL names.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use url::Url;

use super::Bucket;
use super::cloud::{Cloud, Provider};
use super::directory::Directory;

/// `s3://bucket/prefix`, `gs://bucket/prefix`, `az://container/prefix` or `file:///folder`.
#[derive(Clone, Debug)]
pub struct StoreUrl {
    url: Url,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    Cloud(Provider),
    Folder(PathBuf),
}

impl StoreUrl {
    /// Whether the text is meant as a URL, though perhaps not as one of these.
    pub fn is_meant(text: &str) -> bool {
        text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'))
    }

    /// The folder of a `file://` URL.
    pub fn folder(&self) -> Option<&Path> {
        if let Place::Folder(folder) = &self.place { Some(folder) } else { None }
    }

    /// It sends no request yet. Credentials and the endpoint come from the provider's usual variables.
    pub fn connect(&self) -> io::Result<Arc<dyn Bucket>> {
        Ok(match &self.place {
            Place::Cloud(provider) => Arc::new(Cloud::connect(*provider, &self.url)?),
            Place::Folder(folder) => Arc::new(Directory(folder.clone())),
        })
    }
}

impl FromStr for StoreUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "s3://bucket/prefix, gs://bucket/prefix, az://container/prefix or file:///folder";
        let url = Url::parse(text.trim_end_matches('/')).map_err(|error| format!("{error}. Write {FORMS}"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err("it may have only a bucket and a prefix. Credentials come from the environment".into());
        }
        let place = match url.scheme() {
            "s3" => Place::Cloud(Provider::Amazon),
            "gs" => Place::Cloud(Provider::Google),
            "az" => Place::Cloud(Provider::Azure),
            "file" if let Ok(folder) = url.to_file_path() => Place::Folder(folder),
            "file" => return Err("the folder's path must be absolute, as in file:///var/lib/logs".into()),
            scheme => return Err(format!("the scheme {scheme}:// is unknown. Write {FORMS}")),
        };
        if matches!(place, Place::Cloud(_)) && (url.host_str().is_none_or(str::is_empty) || url.port().is_some()) {
            return Err("it must name a bucket, and no server. That is for a variable such as AWS_ENDPOINT_URL".into());
        }
        Ok(Self { url, place })
    }
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_store_or_says_why_not() {
        let parse = |text: &str| text.parse::<StoreUrl>().map(|url| url.to_string());
        assert_eq!(parse("S3://logs/prod/").unwrap(), "s3://logs/prod");
        assert_eq!(parse("gs://logs").unwrap(), "gs://logs");
        assert_eq!("file:///a b/c".parse::<StoreUrl>().unwrap().folder(), Some(Path::new("/a b/c")));
        let refused = [
            ("ftp://logs", "ftp:// is unknown"),
            ("logs/prod", "Write s3://"),
            ("s3:///prod", "must name a bucket"),
            ("s3://localhost:9000/logs", "AWS_ENDPOINT_URL"),
            ("s3://key:secret@logs", "Credentials"),
            ("file://relative/folder", "absolute"),
        ];
        refused.iter().for_each(|(text, cause)| assert!(parse(text).unwrap_err().contains(cause), "{text}"));
    }
}
