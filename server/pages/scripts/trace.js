
// "Open in Perfetto", by the handshake in Perfetto's "Deep linking to the Perfetto UI".
(() => {
  const PING_MS = 250, PATIENCE_MS = 60_000;
  const actions = document.querySelector(".actions");
  const progress = document.querySelector(".progress");
  const mainButton = actions?.querySelector('[data-source*="/timeline"]');
  const partInput = actions?.querySelector("input"); // only a large trace has it

  function tell(text, hasFailed = false) {
    progress.textContent = text;
    progress.classList.toggle("failed", hasFailed);
    progress.hidden = false;
  }

  // fetch() refuses an address with credentials, which a relative one takes from the page's. The
  // browser still sends those that it logged in with.
  function withoutCredentials(address) {
    const url = new URL(address, location.href);
    url.username = url.password = "";
    return url;
  }

  async function download(address, signal) {
    try {
      const response = await fetch(withoutCredentials(address), {signal});
      if (response.ok) return await response.arrayBuffer();
      const refusal = await response.json().catch(() => null);
      throw new Error(refusal?.error?.message ?? `the server answered ${response.status}`);
    } catch (error) {
      throw new Error(`The trace could not be fetched: ${error.message}`);
    }
  }

  // Messages are dropped until the UI listens, so it is asked until it answers.
  function awaitPong(tab, origin, signal) {
    return new Promise((resolve, reject) => {
      const began = Date.now();
      const ping = setInterval(() => {
        if (tab.closed) reject(new Error("Perfetto's tab was closed, or cannot be reached from here."));
        else if (Date.now() - began > PATIENCE_MS) reject(new Error(`Perfetto at ${origin} did not answer.`));
        else tab.postMessage("PING", origin);
      }, PING_MS);
      signal.addEventListener("abort", () => clearInterval(ping));
      addEventListener("message", event => {
        if (event.source !== tab || event.origin !== origin || event.data !== "PONG") return;
        clearInterval(ping);
        resolve();
      }, {signal});
    });
  }

  // Times can pass 2^53. The view has a margin of a tenth on each side.
  function addressOfView(range) {
    const url = new URL(actions.dataset.perfetto);
    if (range) {
      const ts = range.ts - BigInt(actions.dataset.origin), dur = range.dur, margin = dur / 10n;
      url.hash = `#!/?visStart=${ts > margin ? ts - margin : 0}&visEnd=${ts + dur + margin}&ts=${ts}&dur=${dur}`;
    }
    return url;
  }

  // The part has the range in its middle, or begins with it if that is longer.
  function openPartAround(range) {
    const length = BigInt(partInput.dataset.length), dur = range.dur < length ? range.dur : length;
    const from = range.ts - (length - dur) / 2n, {source, file} = mainButton.dataset;
    const part = {source: `${source}&from_ts=${from}&to_ts=${from + length}`, file, title: `Part of ${document.title}`};
    openInPerfetto(part, {ts: range.ts, dur});
  }

  function openChosenPart() {
    const offset = BigInt(Math.round(Math.max(partInput.value, 0) * 1e9));
    openPartAround({ts: BigInt(partInput.dataset.start) + offset, dur: BigInt(partInput.dataset.length)});
  }

  // The tab opens first: after a long download, the click would no longer allow a pop-up.
  async function openInPerfetto({source, file, title = document.title}, range) {
    const view = addressOfView(range), tab = window.open(view);
    if (!tab) return tell("The browser blocked Perfetto's tab. Allow pop-ups for this site, and try again.", true);
    tell("Fetching the trace, and waiting for Perfetto…");
    const work = new AbortController();
    try {
      const [buffer] = await Promise.all([download(source, work.signal), awaitPong(tab, view.origin, work.signal)]);
      if (tab.closed) throw new Error("Perfetto's tab was closed.");
      tab.postMessage({perfetto: {buffer, title, fileName: file}}, view.origin, [buffer]);
      tell("The trace is in Perfetto's tab, which may ask whether to open it.");
    } catch (error) {
      tab.close(); // or it would hide the message
      tell(error.message, true);
    } finally {
      work.abort();
    }
  }

  progress?.addEventListener("click", () => progress.hidden = true);
  for (const button of document.querySelectorAll(".actions [data-source]"))
    button.addEventListener("click", () => partInput && button === mainButton ? openChosenPart() : openInPerfetto(button.dataset));
  for (const link of document.querySelectorAll('a[href^="#perfetto="]'))
    link.addEventListener("click", event => {
      event.preventDefault();
      const [ts, dur] = link.hash.split("=")[1].split(",").map(BigInt);
      if (partInput) openPartAround({ts, dur});
      else openInPerfetto(mainButton.dataset, {ts, dur});
    });

  document.querySelector("form.restore")?.addEventListener("submit", event => {
    event.submitter.textContent = "Restoring…";
  });
})();
