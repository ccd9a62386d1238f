import { useState } from "react";
import { messageOf } from "../api/request";
import { Problem } from "../shell/controls";
import { asField, asJson, fromDocument, visible, withFields, type Arguments } from "./values";

/** A field for each argument, or one document in which arguments can also be added and removed. */
export function useEditor(shown: Arguments) {
  const [typed, setTyped] = useState<ReadonlyMap<string, string>>(new Map());
  const [whole, setWhole] = useState(Object.keys(shown).length ? undefined : "{}");
  const [error, setError] = useState("");
  const read = () => (whole === undefined ? withFields(shown, typed) : fromDocument(whole));
  function toDocument() {
    try {
      setWhole(asJson(read()));
    } catch (problem) {
      setError(messageOf(problem));
    }
  }
  const fields =
    whole === undefined ? (
      <div className="fields">
        {Object.entries(shown).map(([name, value], place) => (
          <label key={name}>
            <span>{visible(name)}</span>
            <Code
              label={name}
              first={place === 0}
              value={typed.get(name) ?? asField(value)}
              change={(text) => {
                setError("");
                setTyped(new Map(typed).set(name, text));
              }}
            />
          </label>
        ))}
        <button type="button" className="link" onClick={toDocument}>
          Edit as JSON
        </button>
        <Problem>{error}</Problem>
      </div>
    ) : (
      <Code label="Arguments as JSON" first value={whole} change={setWhole} />
    );
  return { fields, read };
}

interface CodeProps {
  label: string;
  first: boolean;
  value: string;
  change: (text: string) => void;
}

// A phone must not "correct" an argument.
function Code({ label, first, value, change }: CodeProps) {
  return (
    <textarea
      className="code"
      aria-label={label}
      autoFocus={first}
      autoCapitalize="none"
      autoCorrect="off"
      spellCheck={false}
      value={value}
      onChange={(event) => change(event.target.value)}
    />
  );
}
