//! Lets one process at a time fill a cache. It only saves work: in doubt, a process goes ahead.

use std::time::Duration;

use jiff::Timestamp;

use super::Store;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// Lambda freezes a process once it has replied, so a holder often falls silent.
const SILENCE: Duration = Duration::from_secs(3);
/// Each holder that fell silent leaves a record behind.
const MOST_ROUNDS: u32 = 100;

impl Store {
    /// What `work` gives, or nothing, with `work` not begun, while another process is at it.
    pub async fn alone<T>(&self, path: &str, work: impl Future<Output = T>) -> Option<T> {
        for round in 0..MOST_ROUNDS {
            let path = format!("{path}/{round}");
            match self.create(&path, &Timestamp::now()).await {
                Ok(true) => return Some(self.holding(&path, work).await),
                Ok(false) => {}
                Err(_) => break,
            }
            match self.read::<Timestamp>(&path).await {
                // It has just finished.
                Ok(None) => return None,
                Ok(Some(beat)) if beat.duration_until(Timestamp::now()).unsigned_abs() < SILENCE => return None,
                _ => {}
            }
        }
        Some(work.await)
    }

    async fn holding<T>(&self, path: &str, work: impl Future<Output = T>) -> T {
        let heartbeat = async {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                self.overwrite(path, &Timestamp::now()).await.ok();
            }
        };
        let done = tokio::select! {
            done = work => done,
            never = heartbeat => never,
        };
        self.remove(path).await;
        done
    }
}
