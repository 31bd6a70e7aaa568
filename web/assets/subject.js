// The regression that a page shows.

export const regressionId = document.querySelector("[data-regression]")?.getAttribute("data-regression");
/** Its path in the API. */
export const regression = `/regressions/${regressionId}`;
