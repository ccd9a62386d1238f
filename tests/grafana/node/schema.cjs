// Grafana publishes its schemas as TypeScript types, so the compiler is the validator.

const path = require("node:path");
const ts = require("typescript");

const PANELS = { stat: "Stat", table: "Table", timeseries: "TimeSeries", heatmap: "Heatmap", bargauge: "BarGauge", nodeGraph: "NodeGraph" };
const CUSTOM_FIELDS = ["table", "timeseries", "heatmap"];

const PRELUDE = [
  `import type * as schema from "@grafana/schema";`,
  ...Object.entries(PANELS).map(
    ([type, name]) =>
      `import type * as ${type} from "@grafana/schema/dist/esm/raw/composable/${type.toLowerCase()}/panelcfg/x/${name}PanelCfg_types.gen";`,
  ),
  // As saved: enums are their values, and what is left out takes its default.
  "type Saved<T> = unknown extends T ? T : T extends string ? `${T}` : T extends object ? { [K in keyof T]?: Saved<T[K]> } : T;",
  "type Nothing = Record<string, never>;",
  "type Field<Custom> = Omit<schema.FieldConfig, 'custom'> & { custom: Custom };",
].join("\n");

function* claims(dashboard) {
  yield ["dashboard", "schema.Dashboard", { ...dashboard, panels: [] }];
  for (const panel of dashboard.panels) {
    const { type, title, options, fieldConfig } = panel;
    const field = `Field<${CUSTOM_FIELDS.includes(type) ? `${type}.FieldConfig` : "Nothing"}>`;
    yield [title, "schema.Panel", panel];
    // The traces panel has no published schema, so it may have no options.
    yield [title, type === "traces" ? "Nothing" : `${type}.Options`, options];
    yield [title, field, fieldConfig.defaults];
    for (const { id, value } of fieldConfig.overrides.flatMap((each) => each.properties)) {
      yield [title, field, id.split(".").reduceRight((inner, key) => ({ [key]: inner }), value)];
    }
  }
}

/** For each dashboard, what in it breaks the schemas. */
exports.schema = ({ dashboards }) => {
  const lines = dashboards.flatMap((each, index) => [...claims(each)].map((claim) => [index, ...claim]));
  const code = lines.map(([, , type, value]) => `(${JSON.stringify(value)}) satisfies Saved<${type}>;`);
  const file = path.join(__dirname, "dashboards.ts");
  const options = {
    strict: true,
    skipLibCheck: true,
    types: [],
    lib: ["lib.es2020.d.ts"],
    module: ts.ModuleKind.Preserve,
  };
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => (path.resolve(name) === file ? [...code, PRELUDE].join("\n") : ts.sys.readFile(name));
  const errors = dashboards.map(() => []);
  for (const { file: source, start, messageText } of ts.getPreEmitDiagnostics(ts.createProgram([file], options, host))) {
    const message = ts.flattenDiagnosticMessageText(messageText, " ");
    const line = source && lines[source.getLineAndCharacterOfPosition(start).line];
    if (!line) throw new Error(message);
    errors[line[0]].push(`${line[1]}: ${message}`);
  }
  return errors;
};
