"""The front end that the report and the viewer share: panels, which answer in JSON, and the page that draws them."""
