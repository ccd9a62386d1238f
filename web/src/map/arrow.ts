import type { Box } from "./layout";

// The arrow's head stops short of the card's outline.
const CLEAR = 2;
const ROOM = 8;

/** From a cause to its effect, as SVG path data: straight down if no card is in the way. */
export function arrow(from: Box, to: Box, cards: readonly Box[]): string {
  const [right, bottom] = [from.x + from.width, from.y + from.height];
  const [middle, toRight] = [from.y + from.height / 2, to.x + to.width];
  const toMiddle = to.y + to.height / 2;
  if (to.y > bottom) {
    const [start, end] = [Math.max(from.x, to.x), Math.min(right, toRight)];
    const x = (start + end) / 2;
    const blocks = (card: Box) =>
      card.x - ROOM < x && x < card.x + card.width + ROOM && card.y >= bottom && card.y < to.y;
    if (start < end && !cards.some(blocks)) return `M${x} ${bottom}V${to.y - CLEAR}`;
    if (to.x > right) {
      const centre = to.x + to.width / 2;
      return `M${right} ${middle}Q${centre} ${middle} ${centre} ${to.y - CLEAR}`;
    }
    if (from.x > toRight) {
      const centre = from.x + from.width / 2;
      return `M${centre} ${bottom}Q${centre} ${toMiddle} ${toRight + CLEAR} ${toMiddle}`;
    }
    // Past the cards between, onto the wider card's top.
    if (toRight > right + 48) {
      return `M${right} ${middle}Q${right + 6} ${middle} ${right + 6} ${middle + 8}V${to.y - CLEAR}`;
    }
  }
  // It bows out to the right, where no lines run.
  const bow = Math.max(right, toRight) + 44;
  return `M${right} ${middle}C${bow} ${middle} ${bow} ${toMiddle} ${toRight + CLEAR} ${toMiddle}`;
}
