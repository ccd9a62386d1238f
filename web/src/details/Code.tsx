/** Places in the user's code: where a step is defined, and where it failed. */
import type { Api } from "../api/types";
import { plural } from "../model/format";
import { shortError } from "../model/wording";
import { editorLink } from "./editor";
import { Section, Value } from "./parts";

export function SourceLink({
  source: { file, line },
  editor,
}: {
  source: Api["Source"];
  editor: string;
}) {
  const link = editorLink(editor, file, line);
  const text = `${file.split(/[\\/]/).slice(-2).join("/")}${line === null ? "" : `:${line}`}`;
  return <code title={file}>{link ? <a href={link}>{text}</a> : text}</code>;
}

export function Failure({ failure, editor }: { failure: Api["Failure"]; editor: string }) {
  // The innermost first, and each stretch of other people's code as one line.
  const stretches: Api["Frame"][][] = [];
  for (const frame of failure.frames.toReversed()) {
    const last = stretches.at(-1);
    if (last?.[0]?.library === frame.library) last.push(frame);
    else stretches.push([frame]);
  }
  return (
    <Section title="Failure">
      <div className="box failed">
        <b className="failure prose" title={failure.type}>
          {shortError(failure.type)}
        </b>
        <p className="prose">{failure.message}</p>
      </div>
      {stretches.map((frames, place) => {
        const list = (
          <ol key={place} className="frames">
            {frames.map((frame, index) => (
              <li key={index}>
                <b>{frame.function}</b> <SourceLink source={frame} editor={editor} />
                {frame.code && <pre className="prose">{frame.code}</pre>}
              </li>
            ))}
          </ol>
        );
        if (!frames[0]?.library) return list;
        return (
          <details key={place}>
            <summary>{plural(frames.length, "frame")} in libraries</summary>
            {list}
          </details>
        );
      })}
      {failure.stack_trace && (
        <details open={!stretches.length}>
          <summary>The stack trace as text</summary>
          <Value value={failure.stack_trace} code />
        </details>
      )}
    </Section>
  );
}
