import { asJson, isObject, visible } from "./values";

/** Arguments one to a line. Text has quotes, so that "2" cannot pass for 2. */
export function Call({ value, label }: { value: unknown; label: string }) {
  return (
    <div className="call" role="group" aria-label={label} tabIndex={0}>
      {!isObject(value) ? (
        <Shown value={value} />
      ) : Object.keys(value).length ? (
        <dl>
          {Object.entries(value).map(([name, each]) => (
            <div key={name}>
              <dt>{visible(name)}</dt>
              <dd>
                <Shown value={each} />
              </dd>
            </div>
          ))}
        </dl>
      ) : (
        <p className="muted">No arguments</p>
      )}
    </div>
  );
}

function Shown({ value }: { value: unknown }) {
  return (
    <pre className="prose">{typeof value === "string" ? `"${visible(value)}"` : asJson(value)}</pre>
  );
}
