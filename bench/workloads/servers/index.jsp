<%@ page session="false" contentType="text/html; charset=UTF-8" %>
<table>
<% for (int id = 0; id < 50; id++) { pageContext.setAttribute("id", id); %>
  <tr><td>${id * 3 + 1}</td><td>${header.host}</td><td><%= String.format("%.2f", id * 9.99) %></td></tr>
<% } %>
</table>
