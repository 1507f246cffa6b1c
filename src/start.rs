//! Builds the app that the settings describe: the real one, or the demo.

use crate::app::{App, Services};
use crate::log::Log;
use crate::settings::Settings;
use crate::tools::Tool;

pub async fn app(settings: Settings, by_hand: Vec<Box<dyn Tool>>, log: Log) -> Result<App, String> {
    let catalog = settings.catalog()?;
    if settings.demo {
        #[cfg(feature = "cli")]
        return crate::demo::start(settings, catalog, by_hand, log).await;
        #[cfg(not(feature = "cli"))]
        return Err("DYNASK_DEMO is set, and the Lambda build has no demo. Unset it.".into());
    }
    App::new(
        settings,
        catalog,
        Services::from_environment().await?,
        by_hand,
        log,
    )
}
