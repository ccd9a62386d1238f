import { useEffect, useState } from "react";
import { serverNow } from "../api/useFeed";

/** The present, renewed every `period` ms while `ticking`. */
export function useNow(ticking: boolean, period: number): number {
  const [now, setNow] = useState(serverNow);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setNow(serverNow()), period);
    return () => clearInterval(timer);
  }, [ticking, period]);
  return now;
}
