//! The indexer's settings.

use bstr::{BString, ByteSlice};
use parking_lot::Mutex;
use redis::IntoConnectionInfo;
use rx_base::{Error, Result};
use rx_host::{NumberSetting, TextSetting};
use rx_model::access::Scope;
use rx_model::feed::Settings;
use rx_model::text::Language;
use url::Url;

pub static MAX_KEY_BYTES: NumberSetting = NumberSetting::bytes(c"max-key-bytes", 8 << 20, 512 << 20);
pub static MAX_KEY_ELEMENTS: NumberSetting = NumberSetting::new(c"max-key-elements", 100_000, 100_000_000);
/// The room that the automatic index is granted, and may not pass. Zero grants none and sets no limit.
pub static MAX_MEMORY: NumberSetting = NumberSetting::bytes(c"max-memory", 0, 1 << 50);

pub static PREFIXES: TextSetting = TextSetting::new(
    c"prefixes",
    || TEXTS.lock().prefixes.clone(),
    |text| prefixes(text).map(|_| TEXTS.lock().prefixes = text.into()),
);
pub static EXCLUDE: TextSetting = TextSetting::new(
    c"exclude",
    || TEXTS.lock().exclude.clone(),
    |text| prefixes(text).map(|_| TEXTS.lock().exclude = text.into()),
);
pub static LANGUAGE: TextSetting = TextSetting::new(c"language", || TEXTS.lock().language.clone(), set_language);
pub static STORE: TextSetting = TextSetting::new(c"store", shown_store, set_store).sensitive();
/// CONFIG REWRITE saves what CONFIG GET shows. The password would be lost if it had no setting of its own.
pub static STORE_PASSWORD: TextSetting = TextSetting::new(
    c"store-password",
    || TEXTS.lock().password.as_str().into(),
    |text| {
        // Loading sets the default, which must not wipe a password that came in the URL.
        if !text.is_empty() {
            TEXTS.lock().password = text.to_str_lossy().into_owned();
        }
        Ok(())
    },
)
.sensitive()
.hidden();

/// Stands in the URL for the value of [`STORE_PASSWORD`].
const MASK: &str = "***";

#[derive(Default)]
struct Texts {
    prefixes: BString,
    exclude: BString,
    language: BString,
    /// With [`MASK`] for its password.
    store: Option<Url>,
    /// As it stood in the URL, percent-encoded.
    password: String,
}

static TEXTS: std::sync::LazyLock<Mutex<Texts>> = std::sync::LazyLock::new(Mutex::default);

fn set_language(name: &[u8]) -> Result<()> {
    if !(name.is_empty() || name.eq_ignore_ascii_case(b"none") || Language::named(name).is_some()) {
        return Err(Error::invalid(format!(
            "the languages are none, {}",
            Language::names().collect::<Vec<_>>().join(", ")
        )));
    }
    TEXTS.lock().language = name.into();
    Ok(())
}

pub fn shown_store() -> BString {
    TEXTS.lock().store.as_ref().map_or("", Url::as_str).into()
}

fn set_store(text: &[u8]) -> Result<()> {
    let mut texts = TEXTS.lock();
    if text.is_empty() {
        texts.store = None;
        return Ok(());
    }
    let invalid = || {
        Error::invalid("expected redis://[user:password@]host:port, the same with rediss, or nothing for this server")
    };
    let mut url = text
        .to_str()
        .ok()
        .and_then(|text| Url::parse(text).ok())
        .filter(|url| matches!(url.scheme(), "redis" | "rediss"))
        .ok_or_else(invalid)?;
    url.as_str().into_connection_info().map_err(|_| invalid())?;
    if let Some(password) = url.password().filter(|password| *password != MASK) {
        texts.password = password.to_owned();
        url.set_password(Some(MASK)).map_err(|()| invalid())?;
    }
    texts.store = Some(url);
    Ok(())
}

/// The settings that shape the feed. A change to any of them calls for a build.
#[derive(Clone, Default, PartialEq)]
pub struct Configuration {
    pub settings: Settings,
    pub max_bytes: usize,
    pub max_elements: usize,
    /// With its password.
    pub store: Option<Url>,
}

fn prefixes(list: &[u8]) -> Result<Vec<BString>> {
    list.fields_with(|c| c.is_whitespace() || c == ',').map(rx_model::layout::typed_prefix).collect()
}

impl Configuration {
    pub fn current() -> Self {
        let texts = TEXTS.lock();
        let list = |text: &BString| prefixes(text).expect("it was checked when it was set");
        let scope = Scope { prefixes: list(&texts.prefixes), exclude: list(&texts.exclude) };
        let mut store = texts.store.clone();
        if let Some(url) = store.as_mut().filter(|url| url.password().is_some()) {
            // This URL has had a password, so it can take one.
            let _ = url.set_password(Some(&texts.password));
        }
        Self {
            settings: Settings {
                scope,
                language: Language::named(&texts.language),
                is_cluster: rx_host::is_cluster(),
                has_given_way: false,
            },
            max_bytes: MAX_KEY_BYTES.get() as usize,
            max_elements: MAX_KEY_ELEMENTS.get() as usize,
            store,
        }
    }
}
