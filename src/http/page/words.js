// The language of the page, which is the first of the browser's that it speaks.
/* exported language, words */

// Language and region alone: Intl throws on some tags that browsers report, such as en-US@posix.
const language = /(?<=^|,)(en|ja)(-[A-Z]{2})?\b/.exec(navigator.languages.join())?.[0] ?? "en";
const words = language.startsWith("ja") ? japanese : english;
