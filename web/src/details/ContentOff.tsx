import { Command } from "../shell/controls";
import { Section } from "./parts";

export function ContentOff() {
  return (
    <Section title="Content is off">
      <p className="muted">
        This run holds no prompts, arguments or results. To record them, redacted, start the agent
        with:
      </p>
      <Command>THOUGHTSPAN_CONTENT=step</Command>
    </Section>
  );
}
