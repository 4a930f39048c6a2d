import { address } from "../address.js";
import { get } from "../api.js";
import { count } from "../format.js";
import { Listing } from "../listing.js";
import { region } from "../live.js";
import { card, empty, heading, link, table } from "../parts.js";

const DAY_MS = 86_400_000;
const PERIODS = { "": "All time", week: "Last 7 days", today: "Today" };
const DAYS_BEFORE = { week: 6, today: 0 };

export function leaderboardPage(project, query) {
  const listing = new Listing(project, "leaderboard", query);
  async function load() {
    const days = DAYS_BEFORE[listing.query.period];
    const since = days >= 0 ? new Date(Date.now() - days * DAY_MS).toISOString().slice(0, 10) : "";
    return { since, ...(await get([project, "leaderboard"], { since })) };
  }
  const render = ({ players, since }) => card(null, players.length
    ? table([
      { title: "Rank", cell: (row) => count(1 + players.findIndex(({ points }) => points === row.points)) },
      { title: "Annotator", cell: (row) => link(address(project, "annotator", { id: row.annotator }), row.annotator) },
      { title: "Points", number: true, cell: (row) => count(row.points) },
    ], players, { key: (row) => row.annotator, list: since })
    : empty("No points yet", "Answers earn points when their items settle, and on gold."));
  return [
    heading("Leaderboard", "The 100 with the most points. Days are in UTC."),
    listing.filters("period", PERIODS),
    region(load, render),
  ];
}
