// Unpacks the page's data, and shows it.
import { render, type JSX } from "preact";
import { App } from "./app";
import { readRecording } from "./data/recording";
import { unpack } from "./data/unpack";
import { readComparison } from "./diff/comparison";
import { DiffPage } from "./diff/page";

async function load(): Promise<JSX.Element> {
  const data = await unpack(document.getElementById("data")?.textContent ?? "");
  if (data.metadata.kind === "diff") return <DiffPage {...readComparison(data)} />;
  return <App recording={readRecording(data)} />;
}

function show(content: JSX.Element): void {
  const page = document.getElementById("page")!;
  page.replaceChildren();
  render(content, page);
}

load().then(show, (error) =>
  show(
    <p class="empty" role="alert">
      This page is damaged, or the browser is older than 2023: {String(error)}
    </p>,
  ),
);
