//! The options that name a language model, and those that say how it is asked.

use std::time::Duration;

use clap::Args;
use url::Url;

use crate::{
    mine::limits,
    reproduce::{Api, GenerationOptions, MAX_SAMPLES, Model},
};

#[derive(Args)]
#[command(next_help_heading = "The model")]
pub struct ModelOptions {
    /// The base URL of an OpenAI-compatible server, ending in /v1. Its key is read from REGMINER_API_KEY, or for
    /// OpenAI itself also from OPENAI_API_KEY
    #[arg(long, value_name = "URL", requires = "model", value_parser = SecretUrlParser(Model::parse_endpoint))]
    endpoint: Option<Url>,
    /// The model's name on that server
    #[arg(long, value_name = "NAME", requires = "endpoint")]
    model: Option<String>,
    /// The route to use
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    api: Api,
    /// From 0 to 2: how much the replies vary. It is left out for a model that refuses it
    #[arg(long, value_name = "T", default_value_t = 0.7, value_parser = temperature)]
    temperature: f64,
    /// The maximum length of a reply and its reasoning, in tokens [default: 1024, and up to 32768 if that cuts tests off]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
    /// How long to wait for one answer
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = limits::budget)]
    timeout: Duration,
}

impl ModelOptions {
    pub fn model(self) -> Option<Model> {
        let Self { endpoint, model, api, temperature, max_tokens, timeout } = self;
        let timeout = timeout.min(Duration::from_secs(86_400));
        Some(Model { endpoint: endpoint?, name: model?, api, temperature, max_tokens, timeout })
    }
}

#[derive(Args)]
#[command(next_help_heading = "The model")]
pub struct GenerationArgs {
    /// How many tests to ask for
    #[arg(long, value_name = "N", default_value_t = GenerationOptions::SAMPLES,
        value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_SAMPLES)))]
    pub samples: u32,
    /// Also show the model the most likely test class and its helpers, and constructors of classes in the report
    #[arg(long, requires = "endpoint")]
    pub with_class: bool,
    /// If a test does not compile, show the model the errors and ask once more
    #[arg(long, requires = "endpoint")]
    pub repair: bool,
}

/// Parses a URL that may be refused for holding a secret. clap's own parsers repeat a value that they refuse.
#[derive(Clone)]
pub struct SecretUrlParser(pub fn(&str) -> Result<Url, &'static str>);

impl clap::builder::TypedValueParser for SecretUrlParser {
    type Value = Url;

    fn parse_ref(
        &self,
        _: &clap::Command,
        arg: Option<&clap::Arg>,
        text: &std::ffi::OsStr,
    ) -> Result<Url, clap::Error> {
        let name = arg.and_then(clap::Arg::get_long).unwrap_or_default();
        let refused = |advice| clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("--{name}: {advice}\n"));
        self.0(&text.to_string_lossy()).map_err(refused)
    }
}

fn temperature(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=2.0).contains(value)).ok_or("write a number from 0 to 2, such as 0.7")
}
