// Reads {mermaid: [source], dot: [source]}, and writes the SVG that the real tool draws for each.
import { readFileSync } from "node:fs";
import { instance } from "@viz-js/viz";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("<body></body>", { pretendToBeVisual: true });
Object.assign(globalThis, { window, document: window.document, CSSStyleSheet: window.CSSStyleSheet });
// jsdom lays nothing out, so sizes are made up. Parsing and escaping are Mermaid's own.
window.SVGElement.prototype.getBBox = () => ({ x: 0, y: 0, width: 50, height: 20 });
Object.defineProperty(window.HTMLElement.prototype, "offsetWidth", { value: 800 });
const { default: mermaid } = await import("mermaid");
const graphviz = await instance();

const sources = JSON.parse(readFileSync(0, "utf8"));
const drawn = { mermaid: [], dot: sources.dot.map((it) => graphviz.renderString(it, { format: "svg" })) };
for (const source of sources.mermaid) drawn.mermaid.push((await mermaid.render("chart", source)).svg);
process.stdout.write(JSON.stringify(drawn));
