// Loads @grafana/data and @grafana/scenes outside Grafana, which would supply what is set up here.

const Module = require("node:module");
const { JSDOM } = require("jsdom");

const { window } = new JSDOM("", { url: "http://localhost/" });
for (const name of ["window", "document", "navigator", "localStorage", "HTMLElement"]) {
  Object.defineProperty(globalThis, name, { value: window[name], configurable: true });
}

// Nothing is drawn, so the packages for drawing are not installed.
globalThis.IntersectionObserver = class {};
const inert = new Proxy(function () {}, { get: (_, key) => (key === Symbol.toPrimitive ? () => "" : inert), apply: () => inert });
const runtime = { getDataSourceInstance: () => runtime.source, config: { featureToggles: {}, bootData: { user: {} }, buildInfo: { version: "13.2.3" } } };
const load = Module._load;
Module._load = (name, ...rest) => {
  if (name.startsWith("@grafana/runtime")) return new Proxy(runtime, { get: (_, key) => runtime[key] ?? inert });
  return /^(@grafana\/(ui|e2e-selectors)|react-router-dom)/.test(name) ? inert : load(name, ...rest);
};

// package.json holds sanitize-url at the version in Grafana's own releases; 7.1 decodes links.
const data = require("@grafana/data");
const scenes = require("@grafana/scenes");

data.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(data.standardTransformers))].map((each) => ({
    id: each.id,
    name: each.name,
    transformation: async () => each,
  })),
);
data.standardFieldConfigEditorRegistry.setInit(() =>
  ["displayName", "unit", "decimals", "noValue", "mappings", "links", "custom.hideFrom.viz"].map((id) => ({
    id,
    name: id,
    path: id.replace("custom.", ""),
    isCustom: id.startsWith("custom."),
    process: (value) => value,
    shouldApply: () => true,
  })),
);

module.exports = { data, scenes, runtime };
